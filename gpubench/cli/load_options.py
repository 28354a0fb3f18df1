"""What `load` and `ab` have in common."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from gpubench.cli.options import parsed
from gpubench.config import checks, units
from gpubench.workflows.servers.traffic import TURNS, TrafficRequest

_MOST_STREAMS = 16_384
_MOST_TOKENS = 1 << 24
_PANEL = "The load"
API_KEY_HELP = "The variable on this machine that holds the server's key."


def _count(flag: str, text: str, least: int = 1, most: int = _MOST_TOKENS) -> object:
    return typer.Option(flag, min=least, max=most, metavar="N", help=text, rich_help_panel=_PANEL)


def _text(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL)


Concurrency = Annotated[
    list[str] | None,
    _text(
        "--concurrency", "N", "Requests at once; 1,8,64 measures each of those levels. Default: 1."
    ),
]
Requests = Annotated[
    int | None,
    _count("--requests", "Requests in each measurement. Default: 4 × concurrency, at least 8."),
]
Warmup = Annotated[
    int | None,
    _count("--warmup", "Unmeasured requests before each level. Default: the concurrency.", 0),
]
Repeats = Annotated[
    int | None,
    _count(
        "--repeats", "How often each level is measured. Default: 1, or 5 when `ab` compares speed."
    ),
]
InputLen = Annotated[
    int | None, _count("--input-len", "Tokens in each generated prompt. Default: 512.")
]
OutputLen = Annotated[
    int | None,
    _count("--output-len", "Tokens in each answer. Default: 128, or up to 512 with --sessions."),
]
SharedPrefix = Annotated[
    int, _count("--shared-prefix", "Tokens that all generated prompts begin with.", 0)
]
Prompts = Annotated[
    Path | None,
    _text("--prompts", "FILE", "Send these prompts: JSON Lines, ShareGPT or an OpenAI batch."),
]
StopAtEos = Annotated[
    bool,
    typer.Option(
        "--stop-at-eos", help="Let answers end before --output-len.", rich_help_panel=_PANEL
    ),
]
Seed = Annotated[
    int | None,
    _count(
        "--seed", "Repeat the prompts and arrival times of a run. Default: a new seed.", 0, 2**63
    ),
]
Timeout = Annotated[
    str, _text("--timeout", "DURATION", "Give up a request that takes longer. Default: 10m.")
]
Model = Annotated[
    str, _text("--model", "NAME", "The model to ask for. Default: the first that the server lists.")
]
ApiKeyEnv = Annotated[str | None, _text("--api-key-env", "VARIABLE", API_KEY_HELP)]
Rate = Annotated[
    float | None, _text("--rate", "N", "Send this many requests a second, at random times.")
]
Slo = Annotated[
    list[str] | None,
    _text("--slo", "LIMITS", "Count the requests that meet these, as in ttft=500ms,tpot=50ms."),
]
Sessions = Annotated[
    int | None,
    _count(
        "--sessions",
        "Hold this many conversations at once, and check each reply.",
        most=_MOST_STREAMS,
    ),
]
Turns = Annotated[
    int | None,
    _count(
        "--turns",
        f"Requests in each conversation. Default: {TURNS}, or all in --prompts.",
        most=1000,
    ),
]
Alone = Annotated[
    int | None,
    _count("--alone", "Conversations to repeat one at a time, for comparison. Default: all.", 0),
]
Check = Annotated[
    str | None, _text("--check", "FILE.py:FUNCTION", "Your own function that checks each reply.")
]


class LoadOptions(NamedTuple):
    """A group of options; see `option_groups`."""

    concurrency: Concurrency = None
    requests: Requests = None
    input_len: InputLen = None
    output_len: OutputLen = None
    prompts: Prompts = None
    shared_prefix: SharedPrefix = 0
    stop_at_eos: StopAtEos = False
    warmup: Warmup = None
    repeats: Repeats = None
    seed: Seed = None
    timeout: Timeout = "10m"
    model: Model = ""
    api_key_env: ApiKeyEnv = None
    rate: Rate = None
    slo: Slo = None
    sessions: Sessions = None
    turns: Turns = None
    alone: Alone = None
    check: Check = None

    def shapes_a_load(self) -> bool:
        lengths = (self.input_len, self.output_len, self.shared_prefix)
        talk = (self.sessions, self.turns, self.check)
        return any(
            (self.concurrency, self.requests, self.prompts, self.rate, self.slo, *lengths, *talk)
        )

    def request(self, usual_repeats: int = 1) -> TrafficRequest:
        """Sessions are counted and not timed against each other, so one measurement is usual."""
        fields = self._asdict()
        fields["slo"] = parsed("--slo", ",".join(self.slo), checks.limits) if self.slo else {}
        texts, timeout = fields.pop("concurrency") or (), fields.pop("timeout")
        levels = tuple(n for text in texts for n in parsed("--concurrency", text, _levels))
        found = TrafficRequest(
            levels, timeout_s=parsed("--timeout", timeout, units.seconds), **fields
        )
        return found._replace(repeats=self.repeats or (1 if found.converses else usual_repeats))


def _levels(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if words and all(
        re.fullmatch(r"[1-9][0-9]{0,4}", w) and int(w) <= _MOST_STREAMS for w in words
    ):
        return list(map(int, words))
    raise ValueError(f"numbers from 1 to {_MOST_STREAMS}, such as 1,8,64")
