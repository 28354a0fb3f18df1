"""The kernels of a profile, summed over its ranks: in all, and phase by phase."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpubench.contract.traces import LaunchSite
from gpubench.results.record import KernelTime, Trace

_MOST_SITES = 5


class KernelOrigin(NamedTuple):
    """The launches of a kernel by one operator on one line. See `LaunchSite`."""

    share: float  # of that kernel's time
    calls: int
    in_graph: bool
    operator: str
    shapes: str  # those that took the most time
    source: str
    function: str
    lines: tuple[int, ...]
    code: str
    callers: tuple[str, ...]


class KernelShare(NamedTuple):
    name: str
    share: float
    calls: int
    total_us: float
    origins: tuple[KernelOrigin, ...] = ()  # slowest first


class PhaseShare(NamedTuple):
    name: str  # prefill, decode, mixed or other
    share: float
    total_us: float
    in_graphs: float  # the share of its time that was replayed from CUDA graphs
    kernels: tuple[KernelShare, ...]


_Sites = Sequence[tuple[str, LaunchSite]]  # each with its kernel's name


def overall(traces: Sequence[Trace]) -> tuple[KernelShare, ...]:
    return _shares((kernel for trace in traces for kernel in trace.kernels), _sites(traces))


def by_phase(traces: Sequence[Trace]) -> tuple[PhaseShare, ...]:
    """Empty if the engine marks no steps."""
    sites = _sites(traces)
    if not any(site.phase for _, site in sites):
        return ()
    whole, found = sum(site.total_us for _, site in sites) or 1.0, []
    for phase in ("prefill", "decode", "mixed", ""):
        if own := [(name, site) for name, site in sites if site.phase == phase]:
            total = sum(site.total_us for _, site in own)
            kernels = _shares((KernelTime(name, s.calls, s.total_us) for name, s in own), own)
            hidden = _in_graphs(own)
            found.append(PhaseShare(phase or "other", total / whole, total, hidden, kernels))
    return tuple(found)


def in_graphs(traces: Sequence[Trace]) -> float:
    return _in_graphs(_sites(traces))


def _in_graphs(sites: _Sites) -> float:
    replayed = sum(site.total_us for _, site in sites if site.in_graph)
    return replayed and replayed / sum(site.total_us for _, site in sites)


def _sites(traces: Sequence[Trace]) -> _Sites:
    return [(trace.kernels[site.kernel].name, site) for trace in traces for site in trace.sites]


def _shares(times: Iterable[KernelTime], sites: _Sites) -> tuple[KernelShare, ...]:
    by_name: dict[str, list[KernelTime]] = {}
    for kernel in times:
        by_name.setdefault(kernel.name, []).append(kernel)
    launches: dict[str, list[LaunchSite]] = {}
    for name, site in sites:
        launches.setdefault(name, []).append(site)
    totals = {name: sum(each.total_us for each in ranks) for name, ranks in by_name.items()}
    whole = sum(totals.values()) or 1.0
    return tuple(
        KernelShare(
            name,
            total / whole,
            sum(each.calls for each in by_name[name]),
            total,
            _origins(launches.get(name, ()), total or 1.0),
        )
        for name, total in sorted(totals.items(), key=lambda item: -item[1])
    )


def _origins(sites: Sequence[LaunchSite], whole_us: float) -> tuple[KernelOrigin, ...]:
    alike: dict[object, list[LaunchSite]] = {}
    for site in sorted(sites, key=lambda site: (not site.shapes, -site.total_us)):
        if site.in_graph or site.operator or site.source:
            alike.setdefault((site.in_graph, site.operator, site.source, site.lines), []).append(
                site
            )
    origins = (
        KernelOrigin(
            sum(site.total_us for site in group) / whole_us,
            sum(site.calls for site in group),
            *(getattr(group[0], name) for name in KernelOrigin._fields[2:]),
        )
        for group in alike.values()
    )
    return tuple(sorted(origins, key=lambda origin: -origin.share)[:_MOST_SITES])
