"""Follows a `start` or a `compose up`, whose containers cannot be given a label.

A container is the launch's if it was not running before the command, and has been started since.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from gpubench.agent.process import helpers
from gpubench.agent.servers.containers import keeper
from gpubench.agent.servers.containers.command_line import ContainerCommand
from gpubench.agent.servers.containers.container import ServerContainer, ask, inspect
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import ContainerRecord
from gpubench.contract.errors import HostError

_SERVICE_LABEL = "com.docker.compose.service"


class Start:
    def __init__(
        self,
        command: ContainerCommand,
        folder: ServerFolder,
        record: ContainerRecord,
        env: Mapping[str, str],
    ) -> None:
        """Made before the command runs. Raises HostError if its containers cannot be listed."""
        self._command, self._folder = command, folder
        self._asker = record._replace(env=dict(env))  # a compose file may need the secrets
        self._record = record._replace(
            temporary=False, since=datetime.now(timezone.utc).isoformat()
        )
        before = self._listed()
        self._seen = {each["Id"]: each["State"]["StartedAt"] for each in before}
        self._names = {each["Name"] for each in before}  # compose may make one anew
        self._strangers = [
            each
            for each in before
            if each["State"]["Running"] and not ServerContainer.is_of(folder.path, each)
        ]
        self.keepers: list[helpers.Child] = []  # once dropped, a Popen would reap its process

    def endangered(self) -> list[str]:
        """Containers of others that an attached client would stop when it is ended itself."""
        command = self._command
        if command.is_detached or command.before[-1] == "run":
            return []
        services = command.rest if command.action == "compose" else []
        return [
            each["Name"].lstrip("/")
            for each in self._strangers
            if not services or (each["Config"]["Labels"] or {}).get(_SERVICE_LABEL) in services
        ]

    def look(self) -> bool:
        """Starts a keeper for each that is new. Returns whether the engine has answered."""
        try:
            listed = self._listed()
        except HostError:
            return False
        strangers = {each["Id"] for each in self._strangers}
        for facts in listed:
            found, started = facts["Id"], facts["State"]["StartedAt"]
            is_new = self._seen.get(found) != started and not started.startswith("0001")
            if is_new and found not in strangers:
                self._seen[found] = started
                record = self._record._replace(
                    id=found, started=started, borrowed=facts["Name"] in self._names
                )
                container = ServerContainer.note(self._folder.path, record)
                with suppress(HostError):  # its keeper tries again
                    container.identify()
                self.keepers.append(keeper.start(self._folder, container))
        return True

    def _listed(self) -> list[Any]:
        command = self._command
        if command.action == "start":
            return inspect(self._asker, *(word for word in command.rest if word[:1] != "-"))
        compose = self._asker._replace(client=tuple(command.before[:-1]))
        ids = ask(compose, "ps", "--all", "--quiet").split()
        return inspect(self._asker, *ids) if ids else []
