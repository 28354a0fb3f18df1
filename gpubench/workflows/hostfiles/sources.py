"""`.gpubench/sources/`: where each pulled file came from, and what it held."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.files import Content
from gpubench.contract.manifest import key_of
from gpubench.storage import durable, stored
from gpubench.storage.scratch import scratch_folder

FORMAT = 1


class PulledFrom(NamedTuple):
    """A stored format: fields with defaults may be added."""

    host: str
    path: str
    in_package: str
    pulled: Content
    pushed: tuple[Content, ...] = ()


class PullRecords:
    """Local files are named by their absolute paths."""

    def __init__(self, state: Path) -> None:
        self._state, self._folder = state, state / "sources"
        self._prefixes: dict[str, str] = {}

    def of(self, local: str | Path) -> PulledFrom | None:
        try:
            return stored.load(self._record(str(local)), PulledFrom, FORMAT)
        except stored.Damaged as error:
            raise stored.Damaged(
                f"the record of where {Path(local).name} came from is damaged",
                where=error.problem.where,
                fix="`gpubench pull --force` fetches the file again, and keeps yours beside it",
            ) from None

    def remember(self, sources: Mapping[str, PulledFrom]) -> None:
        """By local file. They are on the disk when this returns."""
        if not sources:
            return
        durable.make_folders(self._folder)
        with scratch_folder(self._state) as scratch:
            drafts = [f"{scratch}/{number}" for number in range(len(sources))]
            for draft, source in zip(drafts, sources.values(), strict=True):
                with open(draft, "wb") as file:
                    file.write(stored.serialize(source, FORMAT))
            durable.flush_all(drafts)
            for draft, local in zip(drafts, sources, strict=True):
                os.replace(draft, self._record(local))
        durable.flush(self._folder)

    def _record(self, local: str) -> str:
        """Named from the project's root where it can be, so that the project may move."""
        folder, _, name = local.rpartition("/")
        if folder not in self._prefixes:
            real, root = (
                os.path.join(os.path.realpath(path), "")
                for path in (f"{folder}/", self._state.parent)
            )
            self._prefixes[folder] = real.removeprefix(root)
        return f"{self._folder}/{key_of(self._prefixes[folder] + name)}.json"
