"""A host's health and its cards."""

import shlex
from collections.abc import Sequence

from gpubench.contract.gpus import Gpu, Tenant
from gpubench.render import words
from gpubench.render.tables import once, status_cell, table
from gpubench.render.terminal import Drawing
from gpubench.workflows.hosts.inventory import Cards, Health
from gpubench.workflows.interactive.execute import Executed

_HEADINGS = ("name", ">GPU", "arch", ">free", ">total", ">load", ">clock", "used by")


def draw_health(health: Health) -> Drawing:
    yield table(
        ("check", "status", "finding"),
        (
            (c.subject, status_cell(c.status), c.finding + (f"\nnext: {c.fix}" if c.fix else ""))
            for c in health.checks
        ),
    )
    if health.gpus:
        yield ""
        yield from _gpus(health.gpus)


def draw_cards(cards: Cards) -> Drawing:
    if cards.gpus:
        yield from _gpus(cards.gpus)
        yield f"driver {cards.driver}, for CUDA up to {cards.cuda}"
    elif cards.nodes:
        yield f"{cards.host} has its GPUs behind Slurm:"
        yield table(
            ("node", "partition", "state", "GPUs", ">in use"),
            ((n.name, n.partition, n.state, n.gpus, str(n.in_use)) for n in cards.nodes),
        )
    elif not cards.problem:
        yield f"{cards.host} has no GPU"


def draw_fleet_cards(fleet: Sequence[Cards]) -> Drawing:
    if gpus := [gpu for cards in fleet for gpu in cards.gpus]:
        names = [f"{c.host}: {_name(gpu)}, driver {c.driver}" for c in fleet for gpu in c.gpus]
        yield table(_HEADINGS, map(_row, once(names), gpus))
    yield from (line for cards in fleet if not cards.gpus for line in draw_cards(cards))


def draw_executed(executed: Executed) -> Drawing:
    if executed.status is None:
        yield f"would run on {executed.host}: {shlex.join(executed.command) or 'a shell'}"


def _gpus(gpus: Sequence[Gpu]) -> Drawing:
    yield table(_HEADINGS, map(_row, once([_name(gpu) for gpu in gpus]), gpus))


def _name(gpu: Gpu) -> str:
    return gpu.name + (" (unified memory)" if gpu.unified else "") + (" (MIG)" if gpu.mig else "")


def _row(name: str, gpu: Gpu) -> tuple[str, ...]:
    return (
        name,
        str(gpu.number),
        gpu.arch,
        words.size(gpu.free_bytes),
        words.size(gpu.total_bytes),
        "unknown" if gpu.utilization is None else f"{gpu.utilization}%",
        ", ".join([f"{gpu.sm_clock_mhz} MHz", *gpu.throttling]) if gpu.sm_clock_mhz else "",
        "\n".join(map(_tenant, gpu.tenants))
        or ("busy, owner unknown" if gpu.shared else "nothing"),
    )


def _tenant(tenant: Tenant) -> str:
    owner = f"{tenant.user}, pid {tenant.pid}" if tenant.visible else "owner unknown"
    return f"{tenant.name or 'a process'} ({owner}): {words.size(tenant.used_bytes)}"
