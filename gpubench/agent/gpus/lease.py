"""Chooses the card that a job runs on, and keeps other gpubench jobs off it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpubench.agent import locks
from gpubench.agent.errors import BadInput
from gpubench.agent.events import Note
from gpubench.agent.gpus import smi
from gpubench.agent.gpus.smi import Gpu
from gpubench.agent.jobs.supervisor import Job


def permitted(gpus: Sequence[Gpu], names: Sequence[str], host: str) -> list[Gpu]:
    known = {name: gpu for gpu in gpus for name in (str(gpu.number), gpu.uuid)}
    for name in names:
        if name not in known:
            raise BadInput(
                f"there is no GPU {name}",
                where=host,
                evidence="\n".join(f"{gpu.number}  {gpu.uuid}  {gpu.name}" for gpu in gpus),
                fix="correct `gpus` in hosts.yaml, or --gpu",
            )
    return [known[name] for name in names] or list(gpus)


def acquire(job: Job, candidates: Sequence[Gpu]) -> Gpu:
    """The least busy candidate that no other job has, as it is once we hold it."""
    folder = Path(job.env.get("GPUBENCH_LOCK_DIR", "/tmp/gpubench-locks"))
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    paths = {gpu.uuid: folder / f"{gpu.uuid}.lock" for gpu in sorted(candidates, key=_busyness)}
    announced = False
    while True:
        for uuid, path in paths.items():
            if lock := locks.try_lock(path):
                job.held.enter_context(lock)
                with suppress(PermissionError):  # another user made it, and did this
                    os.fchmod(lock.descriptor, 0o666)
                lock.sign(job.spec.title)
                return next(gpu for gpu in smi.survey(job.env).gpus if gpu.uuid == uuid)
        if not announced:
            announced = True
            job.emit(Note(f"waiting for {', '.join(map(locks.holder, paths.values()))}"))
        job.sleep(0.2)


def _busyness(gpu: Gpu) -> tuple[bool, int, int]:
    return gpu.shared, gpu.utilization or 0, -(gpu.free_bytes or 0)
