"""Removes what programs leave behind, whatever modes they gave it."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Union


def remove(path: Path) -> None:
    """A file, a link or a whole folder, if it is there. Links are not followed.

    Removes all that it can, and then raises for the first thing that it could not.
    """
    failures = []
    # A stack, since a program can nest folders more deeply than Python can recurse.
    pending = [(str(path), False)]
    while pending:
        entry, emptied = pending.pop()
        try:
            if emptied:
                os.rmdir(entry)
            elif stat.S_ISDIR(mode := os.lstat(entry).st_mode):
                pending.append((entry, True))
                if ~mode & stat.S_IRWXU:
                    with suppress(PermissionError):  # another user's, which may still let us in
                        os.chmod(entry, mode | stat.S_IRWXU)
                pending += [(os.path.join(entry, name), False) for name in os.listdir(entry)]
            else:
                os.unlink(entry)
        except FileNotFoundError:
            pass
        except OSError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def discard(path: Path) -> None:
    """For tidying up, which must not fail the work: what cannot be removed stays."""
    with suppress(OSError):
        remove(path)


def let_in(path: Path) -> None:
    """Gives the owner back the use of a file or a folder, which a program may have taken away."""
    with suppress(OSError):  # missing, or another user's: whatever needs it will say so
        mode = path.lstat().st_mode
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR | stat.S_IWUSR
        if ~mode & needed and not stat.S_ISLNK(mode):
            path.chmod(mode | needed)


def drop_bytecode(path: Union[str, Path]) -> None:
    """Python trusts size and whole seconds, so it would run the old code after a quick edit."""
    if not os.fspath(path).endswith(".py"):
        return
    source = Path(path)
    if (cache := source.with_name("__pycache__")).is_symlink():
        return
    let_in(cache)
    with suppress(OSError):
        for compiled in cache.iterdir():
            if compiled.suffix == ".pyc" and compiled.name.startswith(f"{source.stem}."):
                compiled.unlink()
        cache.rmdir()
