"""Kernels' registers, shared memory, stack and spills: by themselves, or old beside new."""

from collections.abc import Callable, Sequence

from gpubench.contract.build import Kernel, library_of
from gpubench.render import words
from gpubench.render.kernel_names import abridged
from gpubench.render.tables import Cell, once, table
from gpubench.render.terminal import Drawing
from gpubench.results.resources import ResourceChange

_HEADINGS = ("source", "kernel", "arch", ">registers", ">static shared", ">stack", ">spills")
_FIGURES: tuple[Callable[[Kernel], int | None], ...] = (
    lambda kernel: kernel.registers,
    lambda kernel: kernel.shared_bytes,
    lambda kernel: kernel.stack_bytes,
    lambda kernel: kernel.spill_store_bytes if kernel.spills_known else None,
)


def draw_kernels(kernels: Sequence[Kernel], every: bool) -> Drawing:
    yield from draw_changes([ResourceChange(kernel, kernel) for kernel in kernels], every)


def draw_changes(changes: Sequence[ResourceChange], every: bool) -> Drawing:
    """Without `every`, one line stands for the kernels of libraries."""
    folded = [] if every else [change for change in changes if library_of(change.kernel)]
    if shown := [change for change in changes if every or not library_of(change.kernel)]:
        sources = once([change.kernel.source for change in shown])
        names = abridged(change.kernel.name for change in shown)
        rows = (_row(change, names[change.kernel.name]) for change in shown)
        yield table(_HEADINGS, [(source, *row) for source, row in zip(sources, rows, strict=True)])
    if folded:
        libraries = " and ".join(sorted({library_of(change.kernel) for change in folded}))
        spilling = sum(bool(change.new and change.new.spill_store_bytes) for change in folded)
        changed = " changed" if folded[0].old != folded[0].new else ""
        spills = f", {spilling} with spills" if spilling else ""
        kernels = words.count(len(folded), "more kernel")
        yield f"{kernels} of {libraries}{changed}{spills}: see --all-kernels"


def _row(change: ResourceChange, name: str) -> list[Cell]:
    kernel = change.kernel
    old, new = change.old or kernel, change.new or kernel
    mark = "" if change.old and change.new else " (new)" if change.new else " (gone)"
    registers, shared, stack, spills = ((figure(old), figure(new)) for figure in _FIGURES)
    return [
        name + mark,
        kernel.arch,
        _cell(*registers, str),
        _cell(*shared, words.size),
        _cell(*stack, words.size),
        (_cell(*spills, words.size)[0], "bold red") if spills[1] else _cell(*spills, words.size),
    ]


def _cell(old: int | None, new: int | None, spell: Callable[[int], str]) -> tuple[str, str]:
    if old is None or new is None or old == new:
        return "unknown" if new is None else spell(new), ""
    text = f"{old:,} → {new:,} B" if spell(old) == spell(new) else f"{spell(old)} → {spell(new)}"
    return text, "yellow" if new > old else "green"
