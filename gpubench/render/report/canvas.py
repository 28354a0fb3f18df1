"""matplotlib's axes in the page's look, and their SVG."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from gpubench.render.terminal import printable

Words = Callable[[float], str]

# These two stand for the page's own colours, which are different in the dark.
INK, PAPER = "#010203", "#fefdfc"
# Three panels fill a row of the page, or two wide ones.
_WIDTH_PT, _WIDE_PT = 310, 480

_PAGE_COLOURS = {INK: "var(--soft)", PAPER: "var(--paper)"}
_LOOK = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left"), False),
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.alpha": 0.18,
    "ytick.major.size": 0,
    "ytick.major.pad": 5,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
}
_numbers = count()


@contextmanager
def canvas(
    height_pt: float, left_pt: float = 50, bottom_pt: float = 36, wide: bool = False
) -> Iterator[Axes]:
    """Margins are given, not fitted: fitting takes longer than drawing, and misaligns panels."""
    width_pt = _WIDE_PT if wide else _WIDTH_PT
    # The salt keeps the ids of one page's plots apart.
    look = {**_LOOK, "svg.hashsalt": str(next(_numbers))}
    with style.context(["default", look]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text
        figure = Figure((width_pt / 72, height_pt / 72))
        left, bottom = left_pt / width_pt, bottom_pt / height_pt
        size = (1 - left - 14 / width_pt, 1 - bottom - 6 / height_pt)
        yield figure.add_axes((left, bottom, *size))


def svg(axes: Axes) -> Markup:
    """For use inside `canvas`. Text is escaped as XML, which is safe inside HTML too."""
    document = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(document, format="svg", transparent=True)
    root = ElementTree.fromstring(document.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: text for name, text in element.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)
        if look := element.get("style"):
            for placeholder, colour in _PAGE_COLOURS.items():
                look = look.replace(placeholder, colour)
            element.set("style", look)
    root[:] = [child for child in root if child.tag != "metadata"]
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img"}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def label(text: str, most: int) -> str:
    """Shortened in the middle, since names of one family differ at either end."""
    text = "".join(each if each.isprintable() else " " for each in printable(text))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def logarithmic(axis: Axis, values: Sequence[float], words: Words) -> tuple[float, float]:
    """Puts round ticks on a log axis, however narrow its range. Returns its limits."""
    pad = max((max(values) / min(values)) ** 0.07, 1.01)
    low, high = min(values) / pad, max(values) * pad
    locator: ticker.Locator = ticker.MaxNLocator(5, steps=(1, 2, 5, 10))
    if high > 5 * low:
        locator = ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8)
    ticks(axis, [at for at in locator.tick_values(low, high) if low <= at <= high], words)
    return low, high


def ticks(axis: Axis, places: Sequence[float], words: Words) -> None:
    axis.set_major_locator(ticker.FixedLocator(places))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, position: words(value))
