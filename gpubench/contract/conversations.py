"""Conversations that check themselves: what a session says, and how it went."""

from typing import Any, Literal, NamedTuple, Optional

from gpubench.contract.codec import event

Message = dict[str, Any]
FaultKind = Literal["wrong_value", "foreign_value", "malformed_call", "loop", "garbled", "check"]


class Turn(NamedTuple):
    """One request of a conversation, and what its reply must hold."""

    say: tuple[Message, ...] = ()
    results: tuple[Any, ...] = ()  # for the tool calls of the reply before, in order
    texts: tuple[str, ...] = ()  # each must occur in the reply
    tool: str = ""  # must be called, with at least these arguments
    arguments: dict[str, Any] = {}  # noqa: RUF012
    calls: Literal["any", "some", "one"] = "any"  # how many it must make


class CheckFunction(NamedTuple):
    """The user's own judge of a reply."""

    file: str
    function: str
    source: str


class ReplyFault(NamedTuple):
    kind: FaultKind
    turn: int  # from 1
    detail: str


class SessionOutcome(NamedTuple):
    replies: int
    finished: bool  # no request of its failed
    fault: Optional[ReplyFault] = None  # its first
    transcript: str = ""  # from the run's folder; kept if it has a fault
    truncated: bool = False  # the reply with that fault ran into the limit on tokens
    error: str = ""  # of the request that failed


@event
class SessionsAlone(NamedTuple):
    """The sessions of a measurement again, one at a time."""

    sessions: tuple[SessionOutcome, ...]
