"""One container of a launch. It is reached through the client that ran it, and only by its id."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional

from gpubench.agent.process import commands, process_tree
from gpubench.contract.containers import ContainerRecord, PublishedPort
from gpubench.contract.errors import HostError
from gpubench.contract.processes import ProcessId
from gpubench.storage import stored

_ANSWER_S = 90.0  # one that holds hundreds of gigabytes on GPUs takes a while to remove


class ServerContainer:
    def __init__(self, path: Path, record: ContainerRecord) -> None:
        self.path, self.record = path, record

    @classmethod
    def note(cls, launch: Path, record: ContainerRecord) -> "ServerContainer":
        container = cls(launch / "containers" / f"{stored.unique_name()}.json", record)
        container.update()
        return container

    @classmethod
    def at(cls, path: Path) -> "ServerContainer":
        """One whose record is damaged has no client, and asking anything of it says so."""
        blank = ContainerRecord((), {}, "/")
        return cls(path, stored.load_cached(path, ContainerRecord) or blank)

    @classmethod
    def of(cls, launch: Path) -> list["ServerContainer"]:
        """Those that have not been removed."""
        return [cls.at(path) for path in sorted(launch.glob("containers/*.json"))]

    @property
    def name(self) -> str:
        return self.record.name or self.record.id[:12] or self.record.label

    @property
    def cwd(self) -> Path:
        return Path(self.record.cwd if os.path.isdir(self.record.cwd) else "/")

    @property
    def is_starting(self) -> bool:
        """Whether its client or keeper is still at work, and it has yet to be identified."""
        at_work = filter(None, [self.record.caller, self.record.keeper])
        return not self.record.name and any(map(process_tree.is_alive, at_work))

    def update(self, **fields: Any) -> None:
        self.record = self.record._replace(**fields)
        stored.save(self.path, self.record, durable=True)

    def ask(self, *arguments: str, timeout_s: Optional[float] = _ANSWER_S) -> str:
        record = self.record
        if not record.client:
            raise HostError("the record of a container is damaged", where=str(self.path))
        what = f"`{' '.join([*record.client, *arguments])}` failed"
        try:
            command = [*record.client, *arguments]
            done = commands.run(command, record.env, timeout_s=timeout_s, cwd=self.cwd)
        except OSError as error:
            raise HostError(what, evidence=error.strerror or "") from None
        if done.returncode:
            raise HostError(what, evidence=done.stderr.strip())
        return done.stdout

    def find(self, *options: str) -> str:
        """Its id, or nothing. Unlike a failed `inspect`, that cannot be a silent daemon.

        The label serves only until the id is known: `commit` hands it on to other containers.
        """
        if self.record.client and not (self.record.id or self.record.label):
            return ""  # nothing shows which one is ours
        wanted = f"id={self.record.id}" if self.record.id else f"label={self.record.label}"
        ids = self.ask("ps", *options, "--quiet", "--no-trunc", "--filter", wanted).split()
        return ids[-1] if ids else ""  # the newest come first

    def identify(self) -> bool:
        """Whether it has been started. If so, the record has all that is needed of it."""
        if not (found := self.record.id or self.find("--all")):
            return False
        try:
            (facts,) = json.loads(self.ask("container", "inspect", found))
            if facts["State"]["Status"] in ("created", "configured", "initialized"):
                return False
            self.update(
                id=found,
                name=facts["Name"].lstrip("/"),
                main=_main_process(facts["State"]["Pid"], found),
                stop_signal=_signal(str(facts["Config"].get("StopSignal") or "")),
                on_host_network=facts["HostConfig"]["NetworkMode"] == "host",
                ports=tuple(
                    PublishedPort(each["HostIp"], int(each["HostPort"]), int(inner[:-4]))
                    for inner, outer in (facts["NetworkSettings"]["Ports"] or {}).items()
                    if inner.endswith("/tcp")
                    for each in outer or ()
                ),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise HostError(
                "a container's description cannot be read", evidence=repr(error)
            ) from None
        return True

    def is_running(self) -> bool:
        """Asks the engine only if there is no other way to know."""
        main = self.record.main
        return bool(main and process_tree.is_alive(main)) or bool(self.find())

    def processes(self) -> list[ProcessId]:
        """None if this machine does not show them."""
        return process_tree.with_descendants(filter(None, [self.record.main]))

    def remove(self) -> None:
        """Kills it too. Its volumes stay, but for the unnamed ones of a `--rm`."""
        if found := self.find("--all"):
            if self.find():
                with suppress(HostError):  # Podman's `rm --force` would first wait 10 s
                    self.ask("kill", found)
            try:
                self.ask("rm", "--force", *(["--volumes"] if self.record.temporary else []), found)
            except HostError:
                if self.find("--all"):  # or else its own --rm was quicker
                    raise
        self.path.unlink(missing_ok=True)


def _main_process(pid: int, container: str) -> Optional[ProcessId]:
    """The engine's number for it means something else, if the engine is on another machine."""
    for table in ("cgroup", "mountinfo"):
        with suppress(OSError):
            if container.encode() in Path(f"/proc/{pid}/{table}").read_bytes():
                return process_tree.find(pid)
    return None


def _signal(text: str) -> int:
    name = "SIG" + text.upper().removeprefix("SIG")
    return int(text if text.isdigit() else getattr(signal, name, signal.SIGTERM))
