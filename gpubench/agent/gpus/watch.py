"""Follows a card while a program runs on it: its clock, its free memory, and who else comes."""

import os
import threading
import time
from typing import Optional

from gpubench.agent.gpus import service
from gpubench.agent.gpus.clocks import Reading
from gpubench.agent.gpus.lease import Lease
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process import process_tree, running
from gpubench.contract.errors import Error, Refused
from gpubench.contract.gpus import MIB, Gpu

_INTERVAL_S = 0.25
_BLIND_S = 10.0


class Watch:
    """On a shared card it stops the job if the reserve is broken.

    On a card that was ours alone, a program runs flat out. If it is `restartable`, the watch ends
    it when a neighbour arrives, and sets `displaced`.
    """

    def __init__(
        self, job: Job, lease: Optional[Lease], restartable: bool = False, paced: bool = True
    ) -> None:
        self.readings: list[Reading] = []
        self.displaced = False
        self.saw_requests = False  # asked only for a program that is not paced
        self._job, self._restartable, self._paced = job, restartable, paced
        self._done = threading.Event()
        self._thread = lease and threading.Thread(target=self._poll, args=[lease], daemon=True)
        self._ours: set[int] = set()
        self._holding: set[int] = set()  # those of ours that have opened the driver
        self._sightings = 0

    def __enter__(self) -> "Watch":
        if self._thread:
            self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._done.set()
        if self._thread and not failure:
            self._thread.join()  # so that it cannot end the next program instead

    def _poll(self, lease: Lease) -> None:
        answered = time.monotonic()
        while not self._done.wait(_INTERVAL_S):
            try:
                self._check(lease)
                answered = time.monotonic()
            except Error as error:  # the end of a program also ends a query that is under way
                if lease.sharing and time.monotonic() - answered > _BLIND_S:
                    what = "stopped, because the shared GPU's free memory cannot be watched"
                    self._job.stop(
                        Refused(what, evidence=error.problem.what, fix=error.problem.fix)
                    )

    def _check(self, lease: Lease) -> None:
        asked = time.monotonic()
        gpu = lease.look(with_tenants=self._restartable and not lease.sharing)
        self.readings.append(Reading((asked + time.monotonic()) / 2, gpu))
        if lease.sharing:
            self._guard(gpu, lease.sharing.reserve_bytes)
            if not self._paced and service.in_flight(self._job).requests:
                self.saw_requests = True
        elif self._restartable:
            self._sightings = self._sightings + 1 if self._sees_stranger(gpu) else 0
            # Twice, since a short-lived child of ours could slip between two looks at /proc.
            if self._sightings > 1:
                self.displaced = True
                self._job.end_processes()

    def _guard(self, gpu: Gpu, reserve: int) -> None:
        if gpu.free_bytes is not None and gpu.free_bytes < reserve:
            self._job.stop(
                Refused(
                    f"stopped, because GPU {gpu.number} has less memory free than its reserve",
                    where=self._job.site.name,
                    evidence=f"{gpu.free_bytes // MIB:,} MiB are free; {reserve // MIB:,} must be",
                    fix="choose smaller cases, or declare their memory with needs(); or try later",
                )
            )

    def _sees_stranger(self, gpu: Gpu) -> bool:
        """In a container our own processes are listed under other ids, so they are counted."""
        listed = [tenant.pid for tenant in gpu.tenants]
        alive = {each.pid for each in process_tree.descendants(os.getpid(), self._job.spared)}
        self._ours |= alive
        holding, self._holding = self._holding, set(filter(_has_driver_open, alive))
        disguised = (holding | self._holding).difference(listed)
        return sum(pid not in self._ours for pid in listed) > len(disguised)


def _has_driver_open(pid: int) -> bool:
    return any(file.startswith(("/dev/nvidia", "/dev/dxg")) for file in running.open_files(pid))
