"""What the page is made of, besides the parts that the terminal shows too."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from markupsafe import Markup

from gpubench.render import words
from gpubench.render.terminal import Part

K = TypeVar("K")
V = TypeVar("V")
# A line's name, a place on it if it has several, and the warnings of the figure there.
Doubts = tuple[str, str, Iterable[str]]

# Legible on white and on black. Markers tell lines apart for those who cannot by colour.
_COLOURS = (
    *("#2f7ed8", "#e07b00", "#009e73", "#cc5fa0", "#8a6fdf"),
    *("#b59b00", "#27aec4", "#d1493f", "#9c6b4e"),
)
_MARKERS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼"}
_VERDICTS = {"faster": "#1a9850", "slower": "#e0443a", "same": "#2f7ed8", "unsure": "#c99700"}
_GREY = "#8a9099"
# Each plot takes time to draw, and nobody reads hundreds.
MOST_PANELS = 48


class Pen(NamedTuple):
    colour: str
    marker: str = ""
    stroke: Literal["solid", "dashed", "dotted", "none"] = "solid"

    @classmethod
    def of_verdict(cls, verdict: str) -> "Pen":
        return cls(_VERDICTS.get(verdict, _GREY), "o")

    @property
    def glyph(self) -> str:
        return _MARKERS.get(self.marker, "")


LIMIT = Pen(_GREY, stroke="dotted")


class Pens(dict[str, Pen]):
    """A name keeps its colour and marker all over the page."""

    def __missing__(self, name: str) -> Pen:
        markers = list(_MARKERS)
        self[name] = Pen(_COLOURS[len(self) % len(_COLOURS)], markers[len(self) % len(markers)])
        return self[name]


class Panel(NamedTuple):
    title: str
    plot: Markup
    keys: Mapping[str, Pen] = {}
    detail: str = ""
    warnings: tuple[str, ...] = ()
    wide: bool = False


class Gallery(NamedTuple):
    panels: tuple[Panel, ...]

    @property
    def keys(self) -> dict[str, Pen]:
        return {name: pen for panel in self.panels for name, pen in panel.keys.items()}


class Folded(NamedTuple):
    """Shown on a click."""

    title: str
    parts: tuple[Part, ...]


class Log(NamedTuple):
    text: str


Block = Part | Gallery | Folded | Log


class Section(NamedTuple):
    title: str
    explanation: str
    blocks: tuple[Block, ...]


def gallery(subjects: Mapping[K, V], draw: Callable[[K, V], Panel]) -> Iterator[Block]:
    if subjects:
        yield Gallery(tuple(draw(*each) for each in islice(subjects.items(), MOST_PANELS)))
    if (more := len(subjects) - MOST_PANELS) > 0:
        yield f"{words.count(more, 'more plot')} left out; the tables have every figure"


def grouped(items: Iterable[V], key: Callable[[V], K]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def attributed(doubts: Iterable[Doubts]) -> tuple[str, ...]:
    """Each warning once, after the figures that it concerns."""
    places: dict[str, dict[str, list[str]]] = {}
    for name, place, texts in doubts:
        for text in texts:
            places.setdefault(text, {}).setdefault(name, []).extend([place] if place else [])
    return tuple(
        "; ".join(f"{name} at {words.some(at)}" if at else name for name, at in names.items())
        + f": {text}"
        for text, names in places.items()
    )
