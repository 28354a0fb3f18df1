"""Where content goes that is in gpubench's way, but that gpubench did not write."""

import os
import stat
import time
from contextlib import suppress
from filecmp import cmp
from functools import cached_property
from pathlib import Path

from gpubench.contract.events import Emit, Note
from gpubench.contract.sync import Kept
from gpubench.storage import durable
from gpubench.storage.removal import let_in
from gpubench.storage.stored import unique_name
from gpubench.storage.usage import bytes_on_disk

LARGE_BYTES = 1 << 30
# A file of this size is compared with those kept under its name, in so many of the latest folders.
_SHARED_BYTES, _MOST_COMPARED = 1 << 20, 8


class Keeper:
    """Moves files into one new folder under `kept/`, which nothing ever cleans."""

    def __init__(self, state: Path) -> None:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        self._folder = state / "kept" / f"{stamp}-{unique_name()[:4]}"
        self.kept: list[Kept] = []

    def keep(self, root: Path, path: str) -> None:
        """It is on the disk, under its new name, before anything can take its place."""
        source, target = root / path, self._folder / path
        while target.is_symlink() or target.exists():
            target = target.with_name(target.name + "~")
        let_in(source.parent)
        let_in(source)
        if not source.is_symlink():
            for folder, folders, files in os.walk(source):
                for name in folders + files:
                    let_in(Path(folder, name))
        durable.make_folders(target.parent)
        with suppress(PermissionError):  # another user's, which we may move but not open
            durable.flush_tree(source)
        source.rename(target)
        self._share(path, target)
        durable.flush(target.parent)
        self.kept.append(Kept(path, str(target)))

    def warn_if_large(self, emit: Emit) -> None:
        """Call it after keeping, since only the user can stop the growth."""
        folder = self._folder.parent
        if self.kept and (size := bytes_on_disk([folder])) >= LARGE_BYTES:
            text = f"{folder} holds {size / (1 << 30):,.1f} GiB, which only you can delete"
            emit(Note(f"{text}; `gpubench clean` says how", warning=True))

    def clear_parents(self, root: Path, path: str) -> None:
        """Makes each parent of `path` a real folder, so that nothing is written through a link."""
        for parent in reversed(list(Path(path).parents)[:-1]):
            folder = root / parent
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                self.keep(root, str(parent))
            folder.mkdir(exist_ok=True)

    def _share(self, path: str, file: Path) -> None:
        """A program that writes the same file at every run takes its space once."""
        with suppress(OSError):  # it then stays a file of its own
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_size < _SHARED_BYTES:
                return
            for twin in (folder / path for folder in self._earlier):
                # Behind a kept link lies a file that may yet change.
                alike = twin.is_file() and twin.resolve() == twin
                if alike and twin.stat().st_mode == status.st_mode and cmp(twin, file, False):
                    os.link(twin, draft := file.with_name(unique_name()))
                    draft.replace(file)
                    return

    @cached_property
    def _earlier(self) -> list[Path]:
        others = set(self._folder.parent.resolve().iterdir()) - {self._folder.resolve()}
        return sorted(others, reverse=True)[:_MOST_COMPARED]
