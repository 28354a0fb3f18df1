"""What a launch keeps on the host, in `servers/NAME/NUMBER/`.

A group's has one more such folder for each member, in `members/MEMBER/`.
"""

import shutil
from pathlib import Path
from typing import Optional

from gpubench.agent.environment import in_allocation
from gpubench.agent.process.marks import ProcessMark
from gpubench.agent.schedulers.choice import is_supervised, scheduler_of
from gpubench.agent.schedulers.interface import SUPERVISOR_LOG, Scheduler
from gpubench.agent.servers.store.logfile import LogFile
from gpubench.agent.servers.store.records import FORMAT, StateFile
from gpubench.agent.servers.store.root import SUPERVISED, marker, root
from gpubench.contract.build import LIBRARY
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import USUAL_GRACE_S
from gpubench.contract.server_state import Launch, LaunchStatus, Reservation, StopRequest
from gpubench.storage import removal, stored

_KEEP = 10
_MEMBERS = "members"


class ServerFolder:
    def __init__(self, name: str, number: int) -> None:
        self.name, self.number = name, number
        group, _, member = name.partition("/")
        self.group = ServerFolder(group, number) if member else None
        top = root() / "servers" / group / str(number)
        self.path = top / _MEMBERS / member if member else top
        self.script = self.path / "run.sh"
        self.secrets = self.path / "secrets"
        self.library = self.path / LIBRARY
        self.out = top / "out" / member
        self.log = LogFile(self.path / "server.log")
        self.lock = self.path / SUPERVISED  # held for as long as the supervisor lives
        self.pin = self.path / "pin.lock"  # shared by those who may have to repeat this launch
        self.errors = self.path / SUPERVISOR_LOG
        self.unseen = marker(name, number)
        self.mark = ProcessMark(self.path)
        self.launch_file = StateFile(self.path / "launch.json", Launch)
        self.status_file = StateFile(self.path / "status.json", LaunchStatus)
        self.reservation_file = StateFile(self.path / "series.json", Reservation)

    @classmethod
    def at(cls, path: Path) -> "ServerFolder":
        if path.parent.name == _MEMBERS and path.parents[1].name.isdecimal():
            return cls(f"{path.parents[2].name}/{path.name}", int(path.parents[1].name))
        return cls(path.parent.name, int(path.name))

    @classmethod
    def named(cls, name: str) -> list["ServerFolder"]:
        """Oldest first."""
        group, is_member, _ = name.partition("/")
        if is_member:
            return [m for folder in cls.named(group) for m in folder.members if m.name == name]
        return [f for f in cls._numbered(name) if f.launch_file.path.exists()]

    @classmethod
    def all(cls) -> list["ServerFolder"]:
        return [folder for name in cls.names() for folder in cls.named(name)]

    @staticmethod
    def names() -> list[str]:
        return sorted(path.name for path in (root() / "servers").glob("*"))

    @classmethod
    def reservation_of(cls, name: str) -> "ServerFolder":
        """Number 0 is no launch. An `ab` keeps its reservation of the name there."""
        return cls(name, 0)

    @classmethod
    def reservations(cls) -> list["ServerFolder"]:
        return [cls.reservation_of(name) for name in cls.names()]

    @classmethod
    def next(cls, name: str) -> "ServerFolder":
        return cls(name, max((folder.number for folder in cls._numbered(name)), default=0) + 1)

    @classmethod
    def _numbered(cls, name: str) -> list["ServerFolder"]:
        names = (path.name for path in (root() / "servers" / name).glob("[1-9]*"))
        return [cls(name, number) for number in sorted(map(int, filter(str.isdecimal, names)))]

    @property
    def supervised(self) -> bool:
        """Ask this before reading the status: without a supervisor, that is final."""
        if is_supervised(self.lock):
            return True
        # A login node may not see a member's lock, and Slurm knows only the group.
        afar = self.group is not None and not in_allocation() and self.scheduler.keeps_alive
        return afar and not self.status().end

    @property
    def members(self) -> list["ServerFolder"]:
        """Of a group whose supervisor has begun them, in the order in which they start."""
        found = [self.at(file.parent) for file in self.path.glob(f"{_MEMBERS}/*/launch.json")]
        launch = self.launch_file.salvage() if found else None
        order = {each.name: n for n, each in enumerate(launch.plan.recipe.parts if launch else ())}
        return sorted(found, key=lambda member: order.get(member.name, 0))

    @property
    def parts(self) -> list["ServerFolder"]:
        """Those that run a program: a group's members, or else this one."""
        return self.members or [self]

    @property
    def scheduler(self) -> Scheduler:
        return scheduler_of((self.group or self).path)

    def launch(self) -> Launch:
        launch = self.launch_file.load()
        if launch is None:
            raise BadInput(f"launch {self.number} of {self.name} is gone", where=str(self.path))
        return launch

    def status(self) -> LaunchStatus:
        return self.status_file.salvage() or LaunchStatus()

    def stop_request(self) -> Optional[StopRequest]:
        try:
            return stored.load(self.path / "stop.json", StopRequest, FORMAT)
        except BadInput:  # its being there is the request
            return StopRequest(USUAL_GRACE_S)

    def reservation(self) -> Optional[Reservation]:
        return self.reservation_file.salvage()

    def save_reservation(self, reservation: Reservation) -> None:
        self.reservation_file.save(reservation, durable=True)

    def forget_reservation(self) -> None:
        self.reservation_file.remove()

    def save_launch(self, launch: Launch) -> None:
        self.launch_file.save(launch, durable=True)

    def save_status(self, status: LaunchStatus) -> None:
        self.status_file.save(status, durable=status.owed is not None)

    def ask_to_stop(self, request: StopRequest) -> None:
        stored.save(self.path / "stop.json", request, FORMAT)

    def mark_unseen(self) -> None:
        if not self.group:  # a member's end is its group's, and is told as that
            self.unseen.parent.mkdir(exist_ok=True)
            self.unseen.touch()

    def mark_seen(self) -> None:
        self.unseen.unlink(missing_ok=True)

    def remove(self) -> None:
        """What the server wrote to `out` is not ours to destroy, so that stays."""
        self.launch_file.remove()
        self.mark_seen()
        if any(not path.is_dir() or path.is_symlink() for path in self.out.rglob("*")):
            kept = root() / "kept"
            kept.mkdir(mode=0o700, exist_ok=True)
            shutil.move(str(self.out), kept / f"{self.name}.{self.number}.{stored.unique_name()}")
        removal.discard(self.path)

    def superseded(self) -> list["ServerFolder"]:
        """The launches before this one that are too old to keep."""
        reservation = self.reservation_of(self.name).reservation()
        old = (f for f in self._numbered(self.name) if f.number <= self.number - _KEEP)
        return [
            folder for folder in old if not (reservation and folder.number == reservation.displaced)
        ]
