"""Events that any piece of work may emit."""

from typing import Callable, NamedTuple

from gpubench.contract.codec import event

Emit = Callable[[object], None]


@event
class Note(NamedTuple):
    """A line for the user. A warning also stays with the run."""

    text: str
    warning: bool = False


@event
class Progress(NamedTuple):
    """What is happening now. Each replaces the last; `total` is 0 where it is unknown."""

    text: str
    done: int = 0
    total: int = 0


def unheard(event: object) -> None:
    """An `Emit` for when nobody listens."""
