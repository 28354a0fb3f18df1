"""`summary.json`: what a run measured and of which code, without its samples.

A search through thousands of runs reads these, and then only the records that it needs.
"""

from typing import NamedTuple

from gpubench.results.figures import Key, observations
from gpubench.results.record import HostRecord, Run

FORMAT = 1


class Subject(NamedTuple):
    """One revision on one host."""

    host: int  # its place in the record
    revision: int
    machine: str
    commit: str
    uncommitted: bool
    timed: tuple[str, ...]  # see `name_of`


class RunSummary(NamedTuple):
    started: float
    subjects: tuple[Subject, ...]


def summarize(run: Run) -> RunSummary:
    subjects = tuple(
        Subject(
            host_number,
            number,
            machine_of(host),
            revision.commit,
            bool(revision.diff),
            tuple(
                name_of(key)
                for key, seen in observations(revision).items()
                if any(each.variant.judged for each in seen)
            ),
        )
        for host_number, host in enumerate(run.hosts)
        for number, revision in enumerate(host.revisions)
    )
    return RunSummary(run.started, subjects)


def machine_of(host: HostRecord) -> str:
    """Times belong in one history if they come from one host and one model of card."""
    return f"{host.name} ({host.gpu.name if host.gpu else 'no GPU'})"


def name_of(key: Key) -> str:
    return "\n".join(key)
