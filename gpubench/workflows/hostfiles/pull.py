"""`gpubench pull`."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.errors import BadInput, Failed, Problem, Refused
from gpubench.contract.files import Found
from gpubench.contract.logs import GATHER_SERVER_FILES
from gpubench.contract.servers import ServerRef
from gpubench.workflows.hostfiles import copies, outputs
from gpubench.workflows.hosts import download
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs import collect


class Pulled(NamedTuple):
    host: str
    files: tuple[str, ...] = ()  # each the same as the host's
    kept: tuple[str, ...] = ()  # left as the user has them
    runs: tuple[str, ...] = ()
    running: tuple[str, ...] = ()  # runs that are not finished yet
    problem: Problem | None = None


def pull(
    remote: Remote,
    patterns: Sequence[str],
    destination: Path | None,
    force: bool = False,
    server: str | None = None,
    python: str | None = None,
    built: bool = False,
) -> Pulled:
    """With `built`, the patterns are the names of a build's outputs."""
    if built and server is not None:
        raise BadInput("give --built or --server, not both")
    if patterns and server is not None:
        raise BadInput("give paths or --server, not both")
    if not (patterns or built) and server is None:
        if destination or force:
            raise BadInput("--output and --force are for files", fix="name what to pull")
        runs, running = collect.missed_runs(remote)
        return Pulled(remote.host.name, runs=tuple(runs), running=tuple(running))
    if built:
        found = _of_build(remote, patterns, "" if destination else "built/")
    elif server is None:
        found = download.search(remote, patterns, python)
    else:
        found = _of_server(remote, server)
    brought = copies.bring(remote, found.files, destination, force)
    kept = (*brought.patched, *brought.conflicts)
    files = tuple(path for path in brought.local.values() if path not in kept)
    problem = None
    if missing := (*found.unreadable, *brought.failures):
        problem = Failed("not everything could be pulled", evidence="\n".join(missing)).problem
    elif brought.conflicts:
        problem = Refused(
            "the host's version would overwrite changes made here",
            evidence="\n".join(brought.conflicts),
            fix="--force pulls it and keeps yours beside it; --output pulls it elsewhere",
        ).problem
    elif found.passed_over and not found.files:
        problem = Failed("none of that is a regular file").problem
    return Pulled(remote.host.name, files, kept, problem=problem)


def _of_build(remote: Remote, names: Sequence[str], folder: str) -> Found:
    wanted = {output.path: folder + output.name for output in outputs.built(remote, names)}
    found = download.search(remote, list(wanted))
    named = {posixpath.normpath(path): name for path, name in wanted.items()}
    return found._replace(files=tuple(f._replace(name=named[f.path]) for f in found.files))


def _of_server(remote: Remote, name: str) -> Found:
    """The host gathers its masked logs and its artifacts in a folder, for this one command."""
    folder = remote.call(GATHER_SERVER_FILES, ServerRef(remote.site, name))
    found, above = download.search(remote, [folder]), posixpath.dirname(folder)
    files = (
        f._replace(name=posixpath.relpath(f.path, above), elsewhere=False) for f in found.files
    )
    return found._replace(files=tuple(files))
