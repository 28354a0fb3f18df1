"""`gpubench pull`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.agent import stored
from gpubench.workflows import collect, download
from gpubench.workflows.remote import Remote


class Pulled(NamedTuple):
    host: str
    files: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    running: tuple[str, ...] = ()  # runs that are not finished yet


def pull(remote: Remote, patterns: Sequence[str], destination: Path | None) -> Pulled:
    if not patterns:
        runs, running = collect.missed_runs(remote)
        return Pulled(remote.host.name, runs=tuple(runs), running=tuple(running))
    found = download.search(remote, patterns)
    # Not into the project by default: that would overwrite work, and sync the files back.
    destination = destination or remote.project.state / "pulled" / remote.host.name
    stored.make_state_folder(remote.project.state)
    files = download.fetch(remote, found.files, destination.absolute())
    return Pulled(remote.host.name, files=tuple(map(str, files)))
