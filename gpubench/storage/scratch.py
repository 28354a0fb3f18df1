"""Working folders beside the state, so that a rename can publish what was made in them."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpubench.contract.errors import is_disk_full
from gpubench.storage.locks import try_lock
from gpubench.storage.removal import discard
from gpubench.storage.stored import unique_name

_DAY_S = 86400


@contextmanager
def scratch_folder(state: Path) -> Iterator[Path]:
    """An empty folder, removed afterwards. Also removes those whose owners were killed."""
    parent, machine = state / "scratch", os.uname().nodename.partition(".")[0]
    for abandoned in parent.glob("*.lock"):
        if _can_tell(abandoned, machine) and (lock := try_lock(abandoned)):
            with lock:
                _remove(abandoned)
    lock = None
    while lock is None:
        path = parent / f"{unique_name()}@{machine}.lock"
        lock = try_lock(path)
    with lock:
        try:
            path.with_suffix("").mkdir()
            yield path.with_suffix("")
        except OSError as error:
            if is_disk_full(error):  # a failed write names no file
                error.filename = error.filename2 or error.filename or str(state)
            raise
        finally:
            _remove(path)


def _can_tell(lock: Path, machine: str) -> bool:
    """Machines that share a file system may not share its locks."""
    with suppress(FileNotFoundError):
        owner = lock.stem.partition("@")[2]
        return owner in ("", machine) or time.time() - lock.stat().st_mtime > _DAY_S
    return False


def _remove(lock: Path) -> None:
    discard(lock.with_suffix(""))
    lock.unlink(missing_ok=True)
