"""File locks. The kernel frees them when their holder dies, so none is ever stuck."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Optional, Protocol, Union

from gpubench.contract.events import Emit, Note

_POLL_S = 0.05
_FLAGS = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW


class Waiter(Protocol):
    """A command or a job: it can tell the user, and sleep until it is cancelled."""

    @property
    def emit(self) -> Emit: ...

    @property
    def sleep(self) -> Callable[[float], None]: ...


class Lock:
    """A lock that is held, until it is released or every copy of its descriptor is closed."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def sign(self, purpose: str) -> None:
        """Leaves a line for those who wait."""
        user = os.environ.get("USER") or f"uid {os.getuid()}"
        with suppress(OSError):  # a full disk must not stop the work that would free it
            os.ftruncate(self.descriptor, 0)
            os.pwrite(self.descriptor, os.fsencode(f"{purpose} ({user}, pid {os.getpid()})"), 0)


def try_lock(path: Union[str, Path], shared: bool = False) -> Optional[Lock]:
    """The lock, or None if someone else has it. Its holder may delete the file."""
    while True:
        try:
            descriptor = os.open(path, _FLAGS, 0o666)
        except (FileNotFoundError, NotADirectoryError):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, _FLAGS, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX))
        except BlockingIOError:
            os.close(descriptor)
            return None
        if os.fstat(descriptor).st_nlink:
            return Lock(descriptor)
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether someone holds the lock exclusively."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_NB | fcntl.LOCK_SH)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def holder(path: Path) -> str:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(200) or "another command"
    return "another command"


def wait_for(path: Path, waiter: Waiter, shared: bool = False) -> Lock:
    """Takes the lock, and says whom it waits for if that takes noticeably long."""
    attempts = 0
    while (lock := try_lock(path, shared)) is None:
        attempts += 1
        if attempts == 10:
            waiter.emit(Note(f"waiting for {holder(path)}"))
        waiter.sleep(_POLL_S)
    return lock


@contextmanager
def exclusively(path: Path, waiter: Waiter, purpose: str) -> Iterator[None]:
    with wait_for(path, waiter) as lock:
        lock.sign(purpose)
        yield
