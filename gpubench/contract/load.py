"""What a load asks of a server, and what it finds. Stored runs hold these types."""

from typing import Any, Literal, NamedTuple, Optional

from gpubench.contract.codec import event
from gpubench.contract.conversations import CheckFunction, SessionOutcome, Turn
from gpubench.contract.errors import Problem
from gpubench.contract.gpus import Gpu

RequestOutcome = Literal["completed", "error", "cut_off", "timeout"]

ANSWER_TOKENS = 64


class Prompt(NamedTuple):
    """A line of a prompts file. With `messages` it goes to the chat endpoint."""

    text: str = ""
    messages: tuple[dict[str, Any], ...] = ()
    output_len: Optional[int] = None
    fields: dict[str, Any] = {}  # noqa: RUF012 - the rest of the request, such as `tools`
    turns: tuple[Turn, ...] = ()  # of a conversation; `messages` are then those of its first
    line: dict[str, Any] = {}  # noqa: RUF012 - a conversation as it was written, for `--check`


class Workload(NamedTuple):
    concurrency: tuple[int, ...] = (1,)
    requests: Optional[int] = None  # in each measurement
    warmup: Optional[int] = None  # before each level
    repeats: int = 1
    input_len: int = 512
    output_len: int = 128
    shared_prefix: int = 0
    ignore_eos: bool = True
    seed: int = 0
    timeout_s: float = 600.0
    model: str = ""  # empty for the server's first
    prompts_file: str = ""
    prompts_digest: str = ""
    unsent: tuple[str, ...] = ()  # keys in that file which are no part of a request
    stacks: bool = True  # a profile of it records Python's calls
    rate: Optional[float] = None  # arrivals a second; the concurrency is then only a limit
    slo: dict[str, float] = {}  # noqa: RUF012 - limits in ms, on `ttft`, `tpot` or `e2el`
    sessions: int = 0  # conversations in each measurement, in place of single requests
    turns: int = 0  # 0 for as many as each conversation of the file has
    alone: int = 0  # how many of the sessions are held again, one at a time
    check: Optional[CheckFunction] = None

    @property
    def shuffles(self) -> bool:
        """Where only some are held alone, they must not be the easy lines that begin a file."""
        return 0 < self.alone < self.total_requests()

    def requests_at(self, concurrency: int) -> int:
        """With `sessions`, this and the other counts are of those."""
        return self.sessions or self.requests or max(8, 4 * concurrency)

    def warmup_at(self, concurrency: int) -> int:
        return concurrency if self.warmup is None else self.warmup

    def pace(self, concurrency: int) -> str:
        """One level, in words."""
        if self.rate is None:
            return f"concurrency {concurrency}"
        limit = f", at most {concurrency} at once" if concurrency < self.requests_at(0) else ""
        return f"{self.rate:g} {'sessions' if self.sessions else 'requests'}/s{limit}"

    def total_requests(self) -> int:
        return sum(self.warmup_at(c) + self.repeats * self.requests_at(c) for c in self.concurrency)


class Sample(NamedTuple):
    """One request. Only a completed one has times and tokens."""

    outcome: RequestOutcome
    error: str = ""
    start_s: float = 0.0  # from the start of its measurement
    ttft_ms: Optional[float] = None  # None if no chunk had a token
    latency_ms: Optional[float] = None
    input_tokens: Optional[int] = None  # the counts are the server's, where it gives them
    output_tokens: Optional[int] = None
    cached_tokens: Optional[int] = None
    chunks: int = 0  # those with a token
    waited_ms: float = 0.0  # from its arrival until it was sent; its times include this


class EngineFigures(NamedTuple):
    """By the engine's own account, over one measurement. It counts others' requests too."""

    accept_length: Optional[float] = None  # tokens for each step that verifies drafts
    prompt_tokens: Optional[int] = None
    cached_tokens: Optional[int] = None
    retractions: Optional[int] = None
    queue: tuple[int, ...] = ()  # the requests that waited, second by second
    gauged: bool = False  # `accept_length` is of its latest steps, which may be an earlier load's


@event
class Measurement(NamedTuple):
    concurrency: int
    seconds: float
    samples: tuple[Sample, ...]
    # The gaps between chunks of completed requests, to three digits, and how often each occurred.
    gaps_ms: tuple[float, ...] = ()
    gap_counts: tuple[int, ...] = ()
    busy: float = 0.0  # the share of the time that the generator ran, or waited for a core
    sessions: tuple[SessionOutcome, ...] = ()
    engine: EngineFigures = EngineFigures()
    sent_before: bool = False  # an earlier load gave this server the same prompts


class TokenOdds(NamedTuple):
    token: str
    top: dict[str, float]  # the log-probabilities of the likeliest, itself included; or none
    nan: bool = False  # its own was not a number


@event
class Answers(NamedTuple):
    """To the same prompts at temperature 0. None where the request failed."""

    alone: tuple[Optional[str], ...]
    again: tuple[Optional[str], ...]
    loaded: tuple[Optional[str], ...]
    # By the name of one of those fields: each answer's tokens, where the server gave them.
    odds: dict[str, tuple[tuple[TokenOdds, ...], ...]] = {}  # noqa: RUF012


@event
class Attempt(NamedTuple):
    """One run of the user's own command."""

    failure: str  # empty if it passed
    seconds: float
    log: str  # from the run's folder
    figures: dict[str, float]  # also if it failed


@event
class Whereabouts(NamedTuple):
    hostname: str
    driver: str
    gpus: tuple[Gpu, ...]


@event
class TrialBegan(NamedTuple):
    """A trial is one server, measured. The events up to `TrialEnded` belong to it."""

    setting: str
    round: int = 0


@event
class TrialServing(NamedTuple):
    url: str
    engine: str = ""
    startup_s: Optional[float] = None  # None unless the trial launched it
    script: str = ""  # how a server of ours was started
    versions: dict[str, str] = {}  # noqa: RUF012 - those that could be known


@event
class TrialEnded(NamedTuple):
    problem: Optional[Problem] = None
    log: str = ""  # the server's, from the run's folder


@event
class TrialsLeft(NamedTuple):
    trials: int
    seconds: float  # at the pace so far
