"""Bounds the host's copies of the runs that a laptop has stored."""

from contextlib import suppress

from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.tree import space
from gpubench.contract.errors import BadInput
from gpubench.contract.jobs import JobKind
from gpubench.contract.site import Site
from gpubench.storage import removal
from gpubench.storage.usage import bytes_on_disk

_MOST_JOBS = 20
# Of output files, such as traces. The second bound is for a disk that is short.
_MOST_BYTES, _MOST_BYTES_IF_SHORT = 1 << 30, 1 << 20


def release(site: Site, folder: JobFolder) -> None:
    """For a job of which a laptop has everything. A server's traces are too large to keep."""
    with suppress(FileNotFoundError):
        folder.collected.touch()
    if _is_of_kind(folder, "trace"):
        removal.discard(folder.path)
    drop_surplus(site)


def drop_surplus(site: Site) -> None:
    """The latest few stay, for a second laptop: the very latest whatever its size."""
    collected = [folder for folder in JobFolder.all(site) if folder.collected.exists()]
    for folder in collected[:-_MOST_JOBS]:
        removal.discard(folder.path)
    room = _MOST_BYTES_IF_SHORT if space.is_short(site.state) else _MOST_BYTES
    for folder in reversed(collected[-_MOST_JOBS:-1]):
        if (size := bytes_on_disk([folder.out])) <= room:
            room -= size
        elif not _is_of_kind(folder, "ab"):  # which may be resumed
            removal.discard(folder.path)


def _is_of_kind(folder: JobFolder, kind: JobKind) -> bool:
    with suppress(BadInput):
        return folder.spec().kind == kind
    return False
