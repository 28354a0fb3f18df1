"""The job that builds a recipe's `kernels`, and keeps the library for its launches."""

import os
from contextlib import ExitStack

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import runner
from gpubench.contract.build import LIBRARY, LibraryKept
from gpubench.contract.kernels import KernelPlan
from gpubench.contract.site import VISIBLE_DEVICES
from gpubench.storage.copying import link_or_copy

_KEEP = 20


def build(job: Job, plan: KernelPlan) -> None:
    # A recipe's `gpus` replace the host's own choice, which its `make` still keeps to.
    chosen = job.env.pop(VISIBLE_DEVICES, None) if plan.gpu.permitted else None
    equipment = runner.equip(job, plan)
    if chosen is not None:
        job.env[VISIBLE_DEVICES] = chosen
    with ExitStack() as folders:
        runner.build_revision(job, equipment, 0, folders)
    if not plan.revisions[0].library:
        return
    kept = job.site.state / "libraries" / f"{job.spec.id}.so"
    kept.parent.mkdir(exist_ok=True)
    for old in sorted(kept.parent.iterdir())[: 1 - _KEEP]:  # a launch has its own copy
        old.unlink(missing_ok=True)
    link_or_copy(os.fspath(job.folder.bin / plan.revisions[0].tree / LIBRARY), kept)
    job.emit(LibraryKept(str(kept)))
