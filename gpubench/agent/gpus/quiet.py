"""Waits for a moment in which the GPU's other users have nothing to do."""

import math
import time
from typing import Optional

from gpubench.agent.gpus import service, smi
from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.events import Note, Progress
from gpubench.contract.gpus import Gpu

_INTERVAL_S = 0.25
_QUIET_PERCENT = 5


def activity(job: Job, gpu: Optional[Gpu]) -> str:
    """What speaks against now; empty if nothing does. No program of ours may be running.

    A card that does not tell its load counts as busy, unless the service vouches for it.
    """
    requests, _, silent = service.in_flight(job)
    if silent:
        return "the service is too busy to say what it is doing"
    if requests:
        return f"the service has {requests} request{'s' if requests > 1 else ''} in flight"
    load = next((now.utilization for now in smi.cards(job.env, gpu.uuid)), None) if gpu else 0
    if load is None:
        return "the GPU does not tell its load" if requests is None else ""
    return f"the GPU is {load}% busy" if load > _QUIET_PERCENT else ""


def wait(job: Job, gpu: Optional[Gpu], patience_s: float = math.inf) -> bool:
    """Whether such a moment came in time."""
    started, announced = time.monotonic(), False
    while obstacle := activity(job, gpu):
        waited = time.monotonic() - started
        if waited >= patience_s:
            return False
        # nvidia-smi's figure holds our own last program for up to a second.
        if waited > 1 and not announced:
            announced = True
            limit = f" up to {patience_s:g} s" if patience_s < math.inf else ""
            job.emit(Note(f"waiting{limit} for a quiet moment: {obstacle}"))
            job.emit(Progress("waiting for a quiet moment"))
        job.sleep(_INTERVAL_S)
    return True
