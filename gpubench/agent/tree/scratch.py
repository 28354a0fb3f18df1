"""Working folders beside the state, so that a rename can publish what was made in them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpubench.agent.locks import try_lock
from gpubench.agent.stored import unique_name


@contextmanager
def scratch_folder(state: Path) -> Iterator[Path]:
    """An empty folder, removed afterwards. Also removes those whose owners were killed."""
    parent = state / "scratch"
    for abandoned in parent.glob("*.lock"):
        if lock := try_lock(abandoned):
            with lock:
                _remove(abandoned)
    lock = None
    while lock is None:
        path = parent / f"{unique_name()}.lock"
        lock = try_lock(path)
    with lock:
        try:
            path.with_suffix("").mkdir()
            yield path.with_suffix("")
        finally:
            _remove(path)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
