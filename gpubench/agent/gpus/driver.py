"""Keeps CUDA's driver set up for a card, so that a job's programs start and end sooner.

The first process to call cuInit has the driver set the card up, and the last to exit has that
undone. On an H100 the two take 0.14 s, even in persistence mode. The helper makes no context: it is
no tenant of the card, and never runs on it.
"""

import sys
from typing import Optional

from gpubench.agent.gpus.lease import Lease
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process import helpers, process_tree
from gpubench.agent.process.termination import end_programs
from gpubench.contract.package import PYTHON_FLAGS
from gpubench.contract.site import VISIBLE_DEVICES

_HOLD = "import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0); os.read(0, 1)"


def hold_open(job: Job, lease: Optional[Lease]) -> None:
    """Until the job ends. If the helper fails, the programs only take longer."""
    if not lease or lease.sharing:  # then the neighbour does it
        return
    env = {**job.env, VISIBLE_DEVICES: lease.device}
    command = [sys.executable, PYTHON_FLAGS, "-c", _HOLD]
    helper = helpers.start_tethered(command, helpers.NOWHERE, env=env)
    job.spared.add(helper.pid)
    job.held.enter_context(helper.lifeline)
    # Not by its pid alone: if it fails early, that may be a stranger's by the end of the job.
    if process := process_tree.find(helper.pid):
        job.held.callback(end_programs, lambda: process_tree.with_descendants([process]))
