"""Takes the card that a job runs on, and sets the terms on which it may use a shared one."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Optional

from gpubench.agent.gpus import smi
from gpubench.agent.gpus.choice import Card
from gpubench.agent.gpus.hostlocks import HostLocks
from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.errors import HostError, Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.gpus import MIB, Gpu, GpuPolicy, Sharing
from gpubench.storage import locks

LEAST_RESERVE = 1024 * MIB
# A program takes this before it can ask how much is free. On an H100 it is about 520 MiB.
CONTEXT_BYTES = 640 * MIB

# A stall on one card stalls a service on all of them, so one job at a time may share any.
_PACED = "paced"
_RETRY_S = 0.5


class Lease:
    """A card that no other gpubench job uses until this one ends."""

    def __init__(self, job: Job, policy: GpuPolicy, card: Card) -> None:
        self._job, self._policy, self._card = job, policy, card
        self.gpu, self.device = card.seen_as(card.gpu, job.env), card.device
        # Once shared, always shared: a neighbour that has left may be about to return.
        self.sharing = _terms(self.gpu, policy, job.env) if self.gpu.shared else None

    def has_company(self) -> bool:
        """Whether another process holds the card now. No program of ours may be running."""
        if not self.look().shared:
            return False
        self._job.sleep(_RETRY_S)  # the driver may still have been clearing up after our own
        return self.look().shared

    def share(self) -> None:
        """For a card on which a neighbour has arrived. Waits for any other paced job."""
        host_locks, waiting = HostLocks(self._job.env), _Waiting(self._job)
        while (lock := host_locks.take(_PACED)) is None:
            waiting.pause([_paced_holder(host_locks)])
        self._job.held.enter_context(lock).sign(self._job.spec.title)
        self.gpu = self.look()
        self.sharing = _terms(self.gpu, self._policy, self._job.env)
        self.require_room()

    def require_room(self) -> None:
        """Before each program on a shared card, since the neighbour may have grown."""
        if self.sharing and (obstacle := _obstacle(self.look(), self.sharing, self._policy)):
            raise _refusal(self._job, [obstacle])

    def look(self, with_tenants: bool = True) -> Gpu:
        env, uuid = self._job.env, self.gpu.uuid
        found = smi.with_tenants(env, uuid) if with_tenants else smi.cards(env, uuid)
        if not found:
            raise HostError(f"GPU {self.gpu.number} has disappeared", fix="see `gpubench doctor`")
        return self._card.seen_as(found[0], env)


def acquire(job: Job, policy: GpuPolicy, candidates: Sequence[Card]) -> Lease:
    """The least busy card that has room and that no other job holds; waits for one if need be."""
    host_locks, waiting = HostLocks(job.env), _Waiting(job)
    cards = {card.gpu.uuid: card for card in candidates}
    while True:
        # Asked first: on a card that another job holds, its program would pass for a neighbour.
        taken = [uuid for uuid in cards if _is_taken(host_locks, uuid)]
        gpus = smi.with_tenants(job.env) if len(taken) < len(cards) else ()
        holders = [_card_holder(host_locks, c.gpu) for c in candidates if c.gpu.uuid in taken]
        obstacles = []
        for gpu in sorted((g for g in gpus if g.uuid in cards.keys() - taken), key=_busyness):
            lease = Lease(job, policy, cards[gpu.uuid]._replace(gpu=gpu))
            if lease.sharing and (obstacle := _obstacle(lease.gpu, lease.sharing, policy)):
                obstacles.append(obstacle)
            elif holder := _lock(job, host_locks, lease):
                holders.append(holder)
            else:
                return lease
        if not holders:
            raise _refusal(job, obstacles)
        waiting.pause(holders)


def only_shared(job: Job, policy: GpuPolicy, candidates: Sequence[Card]) -> bool:
    """Whether `acquire` could now give only a shared card, without taking or awaiting one."""
    if not (candidates and all(card.gpu.shared for card in candidates)):
        return False
    host_locks = HostLocks(job.env)
    if any(_is_taken(host_locks, card.gpu.uuid) for card in candidates):
        return False  # what runs there may be that job's own program
    return all(Lease(job, policy, card).look().shared for card in candidates)


def _is_taken(host_locks: HostLocks, name: str) -> bool:
    if lock := host_locks.take(name):
        with lock:
            return False
    return True


def _lock(job: Job, host_locks: HostLocks, lease: Lease) -> str:
    """Takes all that the lease needs, or nothing. Returns who is in the way, if anyone."""
    with ExitStack() as taken:
        for name in [_PACED, lease.gpu.uuid] if lease.sharing else [lease.gpu.uuid]:
            lock = host_locks.take(name)
            if lock is None:
                paced = name == _PACED
                return _paced_holder(host_locks) if paced else _card_holder(host_locks, lease.gpu)
            taken.enter_context(lock).sign(job.spec.title)
        job.held.enter_context(taken.pop_all())
    return ""


def _card_holder(host_locks: HostLocks, gpu: Gpu) -> str:
    return f"{locks.holder(host_locks.path(gpu.uuid))}, which has GPU {gpu.number}"


def _paced_holder(host_locks: HostLocks) -> str:
    return f"{locks.holder(host_locks.path(_PACED))}: a host runs one paced job at a time"


class _Waiting:
    """Says whom a job waits for, and again when that changes."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._named: set[str] = set()

    def pause(self, holders: Sequence[str]) -> None:
        for holder in dict.fromkeys(holders):
            if holder not in self._named:
                self._named.add(holder)
                self._job.emit(Note(f"waiting for {holder}"))
                self._job.emit(Progress("waiting for a GPU"))
        self._job.sleep(_RETRY_S)


def _busyness(gpu: Gpu) -> tuple[bool, int, int]:
    # On a card without tenants, any load is the echo of a program that has ended.
    return gpu.shared, (gpu.utilization or 0) if gpu.shared else 0, -(gpu.free_bytes or 0)


def _terms(gpu: Gpu, policy: GpuPolicy, env: Mapping[str, str]) -> Sharing:
    reserve: Optional[int] = policy.reserve_bytes
    if reserve is None:
        reserve = max(LEAST_RESERVE, (gpu.free_bytes or 0) // 2)
    return Sharing(policy.duty, reserve, _under_mps(gpu, env))


def _under_mps(gpu: Gpu, env: Mapping[str, str]) -> bool:
    """A container hides the server's name, but must be given its pipes."""
    pipes = env.get("CUDA_MPS_PIPE_DIRECTORY")
    if pipes and os.path.exists(f"{pipes}/control"):
        return True
    return any("nvidia-cuda-mps" in tenant.name for tenant in gpu.tenants)


def _obstacle(gpu: Gpu, sharing: Sharing, policy: GpuPolicy) -> str:
    if sharing.mps and not policy.allow_mps:
        return f"GPU {gpu.number} is shared through MPS, and the host has `allow_mps: false`"
    if gpu.compute_mode == "Exclusive_Process" and not sharing.mps:
        return f"GPU {gpu.number} is in exclusive mode, and another process has it"
    if gpu.free_bytes is not None and gpu.free_bytes - CONTEXT_BYTES < sharing.reserve_bytes:
        return (
            f"GPU {gpu.number} has {gpu.free_bytes // MIB:,} MiB free; a CUDA context takes up to"
            f" {CONTEXT_BYTES // MIB} MiB, and {sharing.reserve_bytes // MIB:,} MiB must stay free"
        )
    return ""


def _refusal(job: Job, obstacles: Sequence[str]) -> Refused:
    return Refused(
        "no permitted GPU can take a job beside what runs there",
        where=job.site.name,
        evidence="\n".join(obstacles),
        fix="see `gpubench gpus`; try later or on another GPU, or lower `reserve` in hosts.yaml",
    )
