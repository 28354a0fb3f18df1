"""Pulled files, which never replace what the user has changed."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.events import Note
from gpubench.contract.files import Content, HostFile
from gpubench.storage import durable, stored
from gpubench.workflows.hostfiles.sources import PulledFrom, PullRecords
from gpubench.workflows.hosts import download
from gpubench.workflows.hosts.remote import Remote


class Copies(NamedTuple):
    local: dict[str, str]  # by the host's path, for each file that now has a copy
    patched: tuple[str, ...]  # left as the user has them; the host has nothing newer
    conflicts: tuple[str, ...]  # left as the user has them, though the host's differ
    failures: tuple[str, ...]


def mirror_of(state: Path, host: str) -> Path:
    """Not in the project: that would overwrite work, and sync the files back."""
    return state / "pulled" / host


def bring(
    remote: Remote, files: Sequence[HostFile], destination: Path | None, force: bool = False
) -> Copies:
    """Replaces a local file only if it is as it was pulled; `force` moves any other aside."""
    stored.make_state_folder(remote.project.state)
    if destination is None:
        destination = mirror_of(remote.project.state, remote.host.name)
        files = [f._replace(name=f.path.lstrip("/")) if f.elsewhere else f for f in files]
    keeper = _Careful(remote, force)
    failures = download.transfer(remote, files, remote.command_line.folder / destination, keeper)
    return Copies(keeper.local, tuple(keeper.patched), tuple(keeper.conflicts), tuple(failures))


class _Careful(download.Receiver):
    def __init__(self, remote: Remote, force: bool) -> None:
        self._remote, self._records, self._force = remote, PullRecords(remote.project.state), force
        self._named: set[str] = set()
        self.local: dict[str, str] = {}
        self.patched: list[str] = []
        self.conflicts: list[str] = []

    def known(self, file: HostFile, target: str) -> tuple[Content, ...]:
        present = download.content_of(target)
        if present is None:
            return ()
        source = self._source_of(target)
        if source and not self._force and present != source.pulled and self._is_from(source, file):
            return (present, source.pulled, *source.pushed)
        return (present,)

    def receive(self, arrivals: Sequence[download.Arrival]) -> None:
        """The contents reach the disk first, then their names, and then the records of them."""
        durable.flush_all([arrival.whole for arrival in arrivals if arrival.whole])
        host, news = self._remote.host.name, {}
        try:
            for arrival in arrivals:
                file, target = arrival.file, arrival.target
                if content := self._place(arrival):
                    news[target] = PulledFrom(host, file.path, file.in_package, content)
                self.local[file.path] = target
        finally:
            durable.flush_all(set(map(download.folder_of, news)))
            self._records.remember(news)

    def _place(self, arrival: download.Arrival) -> Content | None:
        """Returns what to remember as pulled, if that is new.

        It looks at the local file anew, since that may have been saved during the transfer.
        """
        file, target, digest, whole, size = arrival
        if whole and not os.path.lexists(target):
            os.replace(whole, target)
            return Content(size, digest)
        present, source = download.content_of(target), self._source_of(target)
        earlier = source if source and self._is_from(source, file) else None
        seen = [content.digest for content in (earlier.pulled, *earlier.pushed)] if earlier else []
        untouched = source and present == source.pulled
        arrived = present and present.digest == digest
        if whole and not arrived and (untouched or self._force):
            if not untouched:
                self._set_aside(Path(target))
            elif source and not earlier and file.in_package:  # another venv's
                self._remote.emit(Note(f"{target} came from {source.host}:{source.path} before"))
            os.replace(whole, target)
            return Content(size, digest)
        if whole:
            os.unlink(whole)
        if not arrived:
            (self.patched if digest in seen else self.conflicts).append(target)
        # If it was seen, keep the history: after a revert, this is the only copy.
        return present if arrived and digest not in seen else None

    def _source_of(self, target: str) -> PulledFrom | None:
        """Without its record, a local file counts as the user's own."""
        try:
            return self._records.of(target)
        except stored.Damaged as error:
            if target not in self._named:
                self._named.add(target)
                self._remote.emit(Note(f"{error.problem.where}: {error}", warning=True))
            return None

    def _is_from(self, source: PulledFrom, file: HostFile) -> bool:
        return (source.host, source.path) == (self._remote.host.name, file.path)

    def _set_aside(self, target: Path) -> None:
        names = (target.with_name(f"{target.name}.mine{n or ''}") for n in count())
        aside = next(name for name in names if not os.path.lexists(name))
        durable.publish(target, aside)
        self._remote.emit(Note(f"your {target.name} is kept as {aside}", warning=True))
