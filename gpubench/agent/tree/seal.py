"""Tells, from one `stat` of each file, that a folder still holds the tree that it was given."""

import hashlib
import marshal
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.environment import in_allocation
from gpubench.agent.process.process_tree import boot_id
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.manifest import folders_of
from gpubench.storage import stored
from gpubench.storage.hashing import SETTLED_NS, Hasher


class _Record(NamedTuple):
    boot: str = ""
    tree: str = ""
    digest: str = ""  # of the files' inodes, sizes and times, and the folders' modes
    folders: tuple[str, ...] = ()
    unsettled: tuple[str, ...] = ()  # the files that must be read again


class Seal:
    def __init__(self, root: Path, hashes: Path, witnesses: Collection[Path]) -> None:
        """`witnesses` are files of gpubench's own, whose change or damage breaks it too."""
        self._root, self._hashes, self._witnesses = root, hashes, witnesses
        self._path = hashes.with_suffix(".seal")

    def holds(self, snapshot: Snapshot) -> bool:
        record = self._load()
        if (record.boot, record.tree) != (_present_boot(), snapshot.tree):
            return False
        try:
            folder = os.open(self._root, os.O_RDONLY)
            try:
                statuses = (os.lstat(path, dir_fd=folder) for path in snapshot.require())
                unmoved = self._digest(statuses, record.folders) == record.digest
            finally:
                os.close(folder)
            return unmoved and self._unsettled_are_right(record, snapshot)
        except OSError:
            return False

    def put(
        self, snapshot: Snapshot, statuses: Mapping[str, os.stat_result], read_at_ns: int
    ) -> None:
        """`statuses` are those under which the files were found right, from that time on."""
        manifest, folders = snapshot.require(), tuple(folders_of(snapshot.require()))
        digest = self._digest((statuses[path] for path in manifest), folders)
        unsettled = _unsettled(manifest, statuses, read_at_ns)
        stored.save(self._path, _Record(_present_boot(), snapshot.tree, digest, folders, unsettled))

    def is_of_this_boot(self) -> bool:
        return self._load().boot == _present_boot()

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _load(self) -> _Record:
        return stored.load_cached(self._path, _Record) or _Record()

    def _unsettled_are_right(self, record: _Record, snapshot: Snapshot) -> bool:
        if not record.unsettled:
            return True
        now, manifest = time.time_ns(), snapshot.require()
        hasher = Hasher(self._root, self._hashes)
        statuses = {path: os.lstat(f"{self._root}/{path}") for path in record.unsettled}
        if any(hasher.entry(path, status) != manifest[path] for path, status in statuses.items()):
            return False
        if (unsettled := _unsettled(statuses, statuses, now)) != record.unsettled:
            with suppress(OSError):  # it only saves time
                hasher.save(keep_unseen=True)
                stored.save(self._path, record._replace(unsettled=unsettled))
        return True

    def _digest(self, statuses: Iterable[os.stat_result], folders: Iterable[str]) -> str:
        every = chain(statuses, map(os.stat, self._witnesses))
        files = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in every]
        modes = [os.stat(f"{self._root}/{folder}").st_mode for folder in folders]
        # Later versions of marshal write equal values in different ways.
        return hashlib.sha256(marshal.dumps((files, modes), 2)).hexdigest()


def _unsettled(
    paths: Iterable[str], statuses: Mapping[str, os.stat_result], read_at_ns: int
) -> tuple[str, ...]:
    return tuple(path for path in paths if statuses[path].st_ctime_ns >= read_at_ns - SETTLED_NS)


def _present_boot() -> str:
    """A power loss can empty a file and leave its times. A cluster's nodes share a file server."""
    return "cluster" if in_allocation() else boot_id()
