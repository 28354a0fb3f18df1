"""One container of a launch. It is reached through the client that ran it, and only by its id."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional

from gpubench.agent.process import commands, process_tree, running
from gpubench.contract.containers import ContainerRecord, PublishedPort
from gpubench.contract.errors import HostError
from gpubench.contract.processes import ProcessId
from gpubench.storage import stored

_ANSWER_S = 90.0  # one that holds hundreds of gigabytes on GPUs takes a while to remove


def folder_for(record: ContainerRecord) -> Path:
    return Path(record.cwd if os.path.isdir(record.cwd) else "/")


def ask(record: ContainerRecord, *arguments: str, timeout_s: Optional[float] = _ANSWER_S) -> str:
    """What the record's client prints."""
    command = [*record.client, *arguments]
    what = f"`{' '.join(command)}` failed"
    try:
        done = commands.run(command, record.env, timeout_s=timeout_s, cwd=folder_for(record))
    except OSError as error:
        raise HostError(what, evidence=error.strerror or "") from None
    if done.returncode:
        raise HostError(what, evidence=done.stderr.strip())
    return done.stdout


def inspect(record: ContainerRecord, *containers: str) -> list[Any]:
    try:
        return list(json.loads(ask(record, "container", "inspect", *containers)))
    except ValueError as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> HostError:
    return HostError("a container's description cannot be read", evidence=repr(error))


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

    @classmethod
    def is_of(cls, launch: Path, facts: Any) -> bool:
        """`facts` are from `inspect`."""
        labels = {f"{name}={value}" for name, value in (facts["Config"]["Labels"] or {}).items()}
        records = (each.record for each in cls.of(launch))
        return any(each.id == facts["Id"] or each.label in labels for each in records)

    @property
    def name(self) -> str:
        return self.record.name or self.record.id[:12] or self.record.label

    @property
    def is_starting(self) -> bool:
        """Whether its client or keeper is still at work, and it has yet to be identified."""
        at_work = filter(None, [self.record.caller, self.record.keeper])
        return not self.record.name and any(map(process_tree.is_alive, at_work))

    def update(self, **fields: Any) -> None:
        self.record = self.record._replace(**fields)
        stored.save(self.path, self.record, durable=True)

    def ask(self, *arguments: str, timeout_s: Optional[float] = _ANSWER_S) -> str:
        if not self.record.client:
            raise HostError("the record of a container is damaged", where=str(self.path))
        return ask(self.record, *arguments, timeout_s=timeout_s)

    def find(self, *options: str) -> str:
        """Its id, or nothing. Unlike a failed `inspect`, that cannot be a silent daemon.

        The label serves only until the id is known: `commit` hands it on to other containers.
        """
        if self.record.client and not (self.record.id or self.record.label):
            return ""  # nothing shows which one is ours
        wanted = f"id={self.record.id}" if self.record.id else f"label={self.record.label}"
        ids = self.ask("ps", *options, "--quiet", "--no-trunc", "--filter", wanted).split()
        if ids and self.record.started:
            (facts,) = inspect(self.record, ids[-1])
            # A restart policy counts its starts, and a start by hand sets that count to 0.
            if facts["State"]["StartedAt"] != self.record.started and not facts["RestartCount"]:
                return ""
        return ids[-1] if ids else ""  # the newest come first

    def identify(self) -> bool:
        """Whether it has been started. If so, the record has all that is needed of it."""
        if not (found := self.record.id or self.find("--all")):
            return False
        try:
            (facts,) = inspect(self.record, found)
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
            raise _unreadable(error) from None
        return True

    def is_running(self) -> bool:
        """Asks the engine only if there is no other way to know."""
        main = self.record.main
        return bool(main and process_tree.is_alive(main)) or bool(self.find())

    def processes(self) -> list[ProcessId]:
        """Its first one first, and parents before children. None if this machine hides them.

        What `exec` starts is below no process of the container, but in its control group.
        """
        main = self.record.main
        if not (main and process_tree.is_alive(main)):
            return []
        group = running.read(main.pid, "cgroup")
        everyone = process_tree.everyone() if self.record.id in group else ()
        inside = {each.pid: each for each in everyone if running.read(each.pid, "cgroup") == group}
        entered = (each for each in inside.values() if each.parent not in inside)
        return process_tree.with_descendants([main, *entered])

    def halt(self, found: str) -> None:
        """At once. Unlike `kill`, this overrules a restart policy."""
        self.ask("stop", "-t", "0", found)

    def remove(self) -> None:
        """Kills it, and removes it unless it is borrowed.

        Its volumes stay, but for the unnamed ones of a `--rm`.
        """
        found = self.find("--all")
        if found and self.record.borrowed:
            with suppress(HostError):
                self.halt(found)
            if self.find():
                raise HostError("it could not be stopped")
        elif found:
            if self.find():
                with suppress(HostError):  # Podman's `rm --force` would first wait 10 s
                    self.halt(found)
            try:
                self.ask("rm", "--force", *(["--volumes"] if self.record.temporary else []), found)
            except HostError:
                if self.find("--all"):  # or else its own --rm was quicker
                    raise
        self.path.unlink(missing_ok=True)


def _main_process(pid: int, container: str) -> Optional[ProcessId]:
    """The engine's number for it means something else, if the engine is on another machine."""
    is_here = any(container in running.read(pid, name) for name in ("cgroup", "mountinfo"))
    return process_tree.find(pid) if is_here else None


def _signal(text: str) -> int:
    name = "SIG" + text.upper().removeprefix("SIG")
    return int(text if text.isdigit() else getattr(signal, name, signal.SIGTERM))
