"""The profile of a server: its kernels phase by phase, and where the slowest were launched."""

import re
from collections.abc import Iterator, Sequence
from textwrap import shorten

from gpubench.contract.engines import engine_named
from gpubench.contract.traces import SOURCES
from gpubench.render import words
from gpubench.render.parts import Heading
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.render.words import significant
from gpubench.results import kernel_shares
from gpubench.results.kernel_shares import KernelOrigin, KernelShare
from gpubench.results.record import Serving
from gpubench.results.serving import Findings

_MOST_KERNELS, _MOST_IN_A_PHASE, _MOST_OUTSIDE = 15, 10, 3
_MOST_ORIGINS, _LEAST_ORIGIN = 2, 0.1
_NAME_WIDTH = 58  # what the figures leave of 100 columns


def draw(serving: Serving, found: Findings, folder: str) -> Drawing:
    for phase in found.phases:
        title = "outside the model's steps" if phase.name == "other" else phase.name
        yield Heading(f"{title}: {significant(phase.total_us / 1e3)} ms, {phase.share:.1%} of all")
        yield from _kernels(
            phase.kernels, _MOST_OUTSIDE if phase.name == "other" else _MOST_IN_A_PHASE
        )
    if not found.phases:
        yield from _kernels(found.kernels, _MOST_KERNELS)
    yield ""
    yield from _advice(serving, found, folder)
    for trace in serving.traces:
        work_ms = significant(sum(kernel.total_us for kernel in trace.kernels) / 1e3)
        span_ms = significant(trace.span_us / 1e3)
        yield f"{folder}/{trace.file}: {work_ms} ms of GPU work in {span_ms} ms"


def short_name(name: str) -> str:
    """PyTorch's kernels are told apart by a functor deep in their template arguments."""
    name = re.sub(r"^void |at::native::|c10::|\(anonymous namespace\)::", "", name)
    name = re.sub(r"::\{lambda\([^()]*\)#\d+\}|::operator\(\)\(\) const", "", name)
    name = re.sub(r"\(at::TensorIterator(Base)?&\)", "", name)
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 1]}…"


def _kernels(kernels: Sequence[KernelShare], most: int) -> Drawing:
    listed, rest = list(kernels[:most]), kernels[most:]
    if rest:
        _, shares, calls, times, _ = zip(*rest, strict=True)
        others = words.count(len(rest), "other")
        listed.append(KernelShare(others, sum(shares), sum(calls), sum(times)))
    seen = [any(not origin.in_graph for origin in kernel.origins) for kernel in listed]
    if listed:
        yield table(
            (">#", ">share", ">total ms", ">calls", ">mean µs", "kernel"),
            (
                (
                    str(rank) if has_origin else "",
                    f"{kernel.share:.1%}",
                    significant(kernel.total_us / 1e3),
                    f"{kernel.calls:,}",
                    significant(kernel.total_us / kernel.calls),
                    short_name(kernel.name),
                )
                for rank, (kernel, has_origin) in enumerate(zip(listed, seen, strict=True), 1)
            ),
        )
    for rank, kernel in enumerate(listed, 1):
        origins = [origin for origin in kernel.origins if not origin.in_graph]
        for at, origin in enumerate(origins[:_MOST_ORIGINS]):
            if not at or origin.share >= _LEAST_ORIGIN:
                yield f"{'' if at else f'#{rank}':<4}" + "\n    ".join(_origin(origin))


def _origin(origin: KernelOrigin) -> Iterator[str]:
    part = f" ({origin.share:.0%} of its time)" if origin.share < 0.995 else ""
    if origin.source:
        others = "".join(f" or {line}" for line in origin.lines[1:])
        where = "in" if origin.lines else "somewhere in"
        yield f"{origin.source}{others} {where} {origin.function}{part}"
    if origin.code:
        yield shorten(origin.code, 96, placeholder=" …")
    if origin.operator:
        text = f"{origin.operator} {origin.shapes}{'' if origin.source else part}"
        yield shorten(text, 96, placeholder=" …")


def _advice(serving: Serving, found: Findings, folder: str) -> Iterator[str]:
    if hidden := kernel_shares.in_graphs(serving.traces):
        parts = [f"{p.in_graphs:.0%} of {p.name}" for p in found.phases if p.in_graphs]
        share = " and ".join(parts) or f"{hidden:.0%} of the time"
        yield f"CUDA graphs hide the operators, shapes and lines of {share}"
        engines = (engine_named(t.engine) for each in serving.settings for t in each.trials)
        if profiler := next((engine.profiler for engine in engines if engine.profiler), None):
            flags = " ".join(f"--set args.{name}=true" for name in profiler.eager_arguments)
            yield f"to see them, profile a launch with {flags}"
    origins = (origin for kernel in found.kernels for origin in kernel.origins)
    if source := next((origin.source for origin in origins if origin.code), ""):
        yield f"lines are those of the copies, patches included, in {folder}/out/{SOURCES}"
        yield f"`gpubench pull {source}` fetches the installed file"
