"""Four kinds of plot, which know nothing of runs. A hollow marker is a figure with a warning."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes

from gpubench.render.report import canvas, scales
from gpubench.render.report.canvas import INK, PAPER, Words
from gpubench.render.report.layout import Pen

_BINS = 64
_MOST_TICKS = 7
_LETTER_PT = 5.9


class Mark(NamedTuple):
    x: float
    y: float
    doubtful: bool = False
    spread: float | None = None  # as a share of `y`
    text: str = ""


class Line(NamedTuple):
    pen: Pen
    marks: Sequence[Mark]


class Scale(NamedTuple):
    title: str
    words: Words
    ticks: Sequence[float] = ()  # none: round numbers


class Ridge(NamedTuple):
    name: str
    detail: str
    pen: Pen
    groups: Sequence[Sequence[float]]  # samples by process; none is empty


class Interval(NamedTuple):
    name: str
    ratio: float
    low: float | None
    high: float | None
    verdict: str
    doubtful: bool


def curves(lines: Sequence[Line], across: Scale, up: Scale, wide: bool = False) -> Markup:
    """Both axes are logarithmic."""
    places = [*across.ticks, *(mark.x for line in lines for mark in line.marks)]
    with canvas.canvas(215, left_pt=56, wide=wide) as axes:
        axes.set_xscale("log")
        axes.set_xlim(canvas.logarithmic(axes.xaxis, places, across.words))
        if across.ticks:
            canvas.ticks(axes.xaxis, _spaced(across.ticks), across.words)
        axes.set_xlabel(canvas.label(across.title, 50))
        return _with_lines(axes, lines, up)


def steps(lines: Sequence[Line], names: Sequence[str], up: Scale) -> Markup:
    """A mark's `x` is its place in `names`."""
    with canvas.canvas(160, bottom_pt=44) as axes:
        places = range(len(names))[:: -math.ceil(len(names) / 10)]
        axes.set_xticks(places, [canvas.label(names[at], 10) for at in places], fontsize=8)
        for text in axes.get_xticklabels() if max(map(len, names)) > 4 else ():
            text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(names) - 0.5)
        return _with_lines(axes, lines, up)


def _with_lines(axes: Axes, lines: Sequence[Line], up: Scale) -> Markup:
    heights = []
    for pen, marks in lines:
        axes.plot([m.x for m in marks], [m.y for m in marks], ls=pen.stroke, color=pen.colour)
        heights += [mark.y for mark in marks]
        if bars := [(m.x, m.y / (1 + m.spread), m.y * (1 + m.spread)) for m in marks if m.spread]:
            places, lows, highs = zip(*bars, strict=True)
            axes.vlines(places, lows, highs, color=pen.colour, linewidth=1, alpha=0.6)
            heights += [*lows, *highs]
        _markers(axes, pen, marks)
        for mark in (mark for mark in marks if mark.text):
            axes.annotate(
                mark.text,
                (mark.x, mark.y),
                (-5, 5),
                textcoords="offset points",
                ha="right",
                color=pen.colour,
            )
    axes.set_yscale("log")
    axes.set_ylim(canvas.logarithmic(axes.yaxis, heights, up.words))
    axes.set_ylabel(up.title)
    axes.grid(axis="y")
    return canvas.svg(axes)


def _markers(axes: Axes, pen: Pen, marks: Sequence[Mark]) -> None:
    for doubtful, fill in ((False, pen.colour), (True, PAPER)):
        if pen.marker and (chosen := [mark for mark in marks if mark.doubtful == doubtful]):
            across, up = [mark.x for mark in chosen], [mark.y for mark in chosen]
            axes.plot(across, up, ls="", marker=pen.marker, color=pen.colour, mfc=fill)


def _spaced(ticks: Sequence[float]) -> list[float]:
    """Those whose labels have room on a log axis."""
    first, *rest = sorted(set(ticks))
    least, kept = (max(ticks) / first) ** (1 / (_MOST_TICKS + 1)), [first]
    for tick in rest:
        if tick >= kept[-1] * least:
            kept.append(tick)
    return kept


def ridges(rows: Sequence[Ridge], words: Words) -> Markup:
    """A histogram a row, above a tick for each process's median.

    The axis spans the middle 98% of each row. What lies beyond is counted at its end.
    """
    pooled = [np.concatenate(row.groups) for row in rows]
    medians = [[median(group) for group in row.groups] for row in rows]
    ends = [np.quantile(samples, (0.01, 0.99), method="nearest") for samples in pooled]
    span = np.concatenate([*ends, *medians])
    pad = max(np.ptp(span) * 0.06, span.max() * 0.005)
    low, high = span.min() - pad, span.max() + pad
    with canvas.canvas(26 + 46 * len(rows), left_pt=14, bottom_pt=20) as axes:
        for at, (row, samples, middles) in enumerate(zip(rows, pooled, medians, strict=True)):
            axes.text(low, 0.58 - at, f"{canvas.label(row.name, 38)} · {row.detail}")
            counts, edges = np.histogram(samples, _BINS, (low, high))
            tops = -at + 0.5 * counts / counts.max()
            axes.stairs(tops, edges, baseline=-at, fill=True, color=row.pen.colour, alpha=0.8)
            axes.vlines(middles, -at - 0.14, -at - 0.03, color=INK, linewidth=0.9)
            if below := (samples < low).sum():
                axes.text(low, 0.2 - at, f"← {below}", fontsize=8)
            if above := (samples > high).sum():
                axes.text(high, 0.2 - at, f"{above} →", fontsize=8, ha="right")
        axes.hlines(-np.arange(len(rows)), low, high, color=INK, linewidth=0.5, alpha=0.4)
        axes.set(xlim=(low, high), ylim=(0.78 - len(rows), 0.75), yticks=[])
        places = ticker.MaxNLocator(4, steps=(1, 2, 5, 10)).tick_values(low, high)
        canvas.ticks(axes.xaxis, [at for at in places if low <= at <= high], words)
        return canvas.svg(axes)


def intervals(rows: Sequence[Interval], title: str) -> Markup:
    """A ratio a row, in a wide panel. An interval too wide to say anything runs off the axis."""
    ratios = [1.0, *(row.ratio for row in rows)]
    ends = [end for row in rows for end in (row.low, row.high) if end]
    span = [0.97, 1.03, *ratios, *np.clip(ends, min(ratios) / 1.5, max(ratios) * 1.5)]
    names = [canvas.label(row.name, 44) for row in rows]
    left_pt = 14 + _LETTER_PT * max(map(len, names))
    with canvas.canvas(46 + 15 * len(rows), left_pt, wide=True) as axes:
        axes.axvline(1, color=INK, linewidth=0.8)
        for at, row in enumerate(rows):
            pen = Pen.of_verdict(row.verdict)
            if row.low and row.high:
                axes.plot((row.low, row.high), (-at, -at), color=pen.colour, alpha=0.7)
            _markers(axes, pen, [Mark(row.ratio, -at, row.doubtful)])
        axes.set_xscale("log")
        axes.set_xlim(canvas.logarithmic(axes.xaxis, span, scales.factor))
        axes.set_yticks(-np.arange(len(rows)), names)
        axes.set(ylim=(0.3 - len(rows), 0.7), xlabel=title)
        axes.grid()
        return canvas.svg(axes)
