"""Where a job stands with Slurm, and that in words."""

import os
from contextlib import suppress
from typing import NamedTuple, Optional

from gpubench.agent.errors import HostError
from gpubench.agent.site import Site
from gpubench.agent.slurm import client

# Besides Slurm's own states:
UNKNOWN = "UNKNOWN"  # Slurm cannot be asked just now
FORGOTTEN = "FORGOTTEN"  # it ended some minutes ago, and there is no accounting

_ENDED = (
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL"),
    *("DEADLINE", "OUT_OF_MEMORY", "REVOKED", FORGOTTEN),
)
_REASONS = {
    "Resources": "what it asks for is in use",
    "Priority": "other jobs are ahead of it",
    "Dependency": "it waits for another job",
    "PartitionDown": "the partition is down",
    "PartitionTimeLimit": "it will never start, since `time` exceeds the partition's limit",
    "PartitionConfig": "it will never start, since the partition cannot give what it asks for",
    "JobHeldUser": "`scontrol release` lets it go",
    "JobHeldAdmin": "an administrator holds it",
}


class Standing(NamedTuple):
    state: str
    reason: str = ""
    start: str = ""  # for a queued job, Slurm's estimate

    @property
    def ended(self) -> bool:
        return self.state in _ENDED

    @property
    def outlook(self) -> str:
        expected = self.state == "PENDING" and self.start
        return f"; expected to start at {self.start.replace('T', ' ')}" if expected else ""

    def words(self, job: str) -> str:
        if self.state == UNKNOWN:
            return f"the state of Slurm job {job} is unknown: {self.reason}"
        if self.state != "PENDING":
            return f"Slurm job {job} is {self.state.lower()}"
        meaning = f" ({_REASONS[self.reason]})" if self.reason in _REASONS else ""
        return f"Slurm job {job} is queued" + (f": {self.reason}{meaning}" if self.reason else "")


def look_up(site: Site, cluster: str, job: str, folder: str) -> Standing:
    """Ids are used again, so a job is ours only if it works in our `folder`."""
    try:
        if standing := _in_queue(site, job, folder):
            return standing
        if client.cluster(site) != cluster:  # clusters may share a home folder
            return Standing(UNKNOWN, f"it belongs to the cluster {cluster}")
    except HostError as error:
        said = error.problem.evidence.rpartition("\n")[2]
        return Standing(UNKNOWN, said or error.problem.what)
    return _in_accounts(site, job, folder) or Standing(FORGOTTEN)


def _in_queue(site: Site, job: str, folder: str) -> Optional[Standing]:
    options = ("--noheader", "--all", "--states=all", f"--jobs={job}", "--format=%T|%r|%S|%Z")
    try:
        row = client.ask(site, "squeue", *options).removesuffix("\n")
    except HostError as error:
        if "Invalid job id" in error.problem.evidence:
            return None
        raise
    if not row.endswith(f"|{folder}"):
        return None
    state, reason, start = row.split("|")[:3]
    return Standing(state, "" if reason == "None" else reason, "" if start == "N/A" else start)


def _in_accounts(site: Site, job: str, folder: str) -> Optional[Standing]:
    options = ("--noheader", "--parsable2", "--allocations", f"--user={os.getuid()}")
    with suppress(HostError):
        rows = client.ask(site, "sacct", *options, f"--jobs={job}", "--format=State,WorkDir")
        for state, _, place in (row.partition("|") for row in rows.splitlines()):
            standing = Standing(state.partition(" ")[0])  # CANCELLED by 1000
            if place == folder and standing.ended:
                return standing
    return None
