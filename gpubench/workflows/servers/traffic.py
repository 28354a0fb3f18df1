"""What `load`, `ab` and `profile SERVER` send, checked before any connection."""

import hashlib
import json
import math
import os
import random
import re
from pathlib import Path
from typing import NamedTuple

from gpubench.config import checks, prompts
from gpubench.contract.errors import BadInput
from gpubench.contract.jobs import API_KEY
from gpubench.contract.load import Prompt, Workload
from gpubench.workflows.command_line import CommandLine

TRACED_STREAMS, TRACED_INPUT_LEN, TRACED_OUTPUT_LEN = 4, 128, 32

SESSIONS, TURNS, SESSION_OUTPUT_LEN = 16, 4, 512
RATE_SECONDS = 30  # how long arrivals go on, unless their number is given

_USUAL = Workload()
_LEAST_ARRIVALS, _MOST_ARRIVED, _WARMUP_FOR_ARRIVALS = 16, 1024, 4


class Traffic(NamedTuple):
    """What is to be sent, checked before any connection."""

    workload: Workload
    prompts: tuple[Prompt, ...] = ()
    secrets: dict[str, str] = {}  # noqa: RUF012


class TrafficRequest(NamedTuple):
    """None, or no level of concurrency, asks for the default."""

    concurrency: tuple[int, ...] = ()
    requests: int | None = None
    input_len: int | None = None
    output_len: int | None = None
    prompts: Path | None = None
    shared_prefix: int = 0
    stop_at_eos: bool = False
    warmup: int | None = None
    repeats: int = 1
    seed: int | None = None
    timeout_s: float = _USUAL.timeout_s
    model: str = ""
    api_key_env: str | None = None
    rate: float | None = None
    slo: dict[str, float] = {}  # noqa: RUF012
    sessions: int | None = None
    turns: int | None = None
    alone: int | None = None
    check: str | None = None
    stacks: bool = True

    @property
    def converses(self) -> bool:
        return bool(self.sessions or self.turns or self.check)


def prepare(command_line: CommandLine, request: TrafficRequest) -> Traffic:
    workload, key = _workload(request), api_key(request.api_key_env)
    if request.rate is not None:
        workload = _arriving(workload, request)
    if request.converses:
        workload = _conversing(workload, request)
    elif request.alone is not None:
        raise BadInput("--alone is for --sessions")
    if request.check:
        workload = workload._replace(check=checks.function(command_line.folder, request.check))
    if request.prompts is None:
        return Traffic(workload, secrets=key)
    turns = workload.turns if workload.sessions else None
    lines = prompts.read(command_line.folder / request.prompts, workload.total_requests(), turns)
    unsent = () if workload.check else tuple(sorted({key for each in lines for key in each.line}))
    lines = lines if workload.check else tuple(line._replace(line={}) for line in lines)
    workload = workload._replace(
        prompts_file=request.prompts.name, prompts_digest=_digest(lines), unsent=unsent
    )
    return Traffic(workload, lines, key)


def _digest(lines: tuple[Prompt, ...]) -> str:
    """Fields that a line does not use are left out, so that it matches those of stored runs."""
    used = [[p.text, p.messages, p.output_len, *filter(None, [p.fields, p.turns])] for p in lines]
    return hashlib.sha256(json.dumps(used).encode()).hexdigest()[:12]


def for_a_trace(request: TrafficRequest) -> TrafficRequest:
    """One request in each stream, and short ones, since a trace grows with every token."""
    streams = request.concurrency or (TRACED_STREAMS,)
    return request._replace(
        concurrency=streams,
        requests=streams[0],
        input_len=request.input_len or TRACED_INPUT_LEN,
        output_len=request.output_len or TRACED_OUTPUT_LEN,
    )


def _workload(request: TrafficRequest) -> Workload:
    if request.prompts and (request.input_len or request.shared_prefix):
        raise BadInput("--input-len and --shared-prefix are for generated prompts, not --prompts")
    input_len = request.input_len or _USUAL.input_len
    if request.shared_prefix >= input_len:
        raise BadInput(f"--shared-prefix must be less than --input-len, which is {input_len}")
    return Workload(
        tuple(dict.fromkeys(request.concurrency)) or _USUAL.concurrency,
        request.requests,
        request.warmup,
        request.repeats,
        input_len,
        request.output_len or _USUAL.output_len,
        request.shared_prefix,
        not request.stop_at_eos,
        # With a fixed seed, a second run would find its prompts in the server's prefix cache.
        random.randrange(1 << 31) if request.seed is None else request.seed,
        request.timeout_s,
        request.model,
        slo=request.slo,
        stacks=request.stacks,
    )


def _arriving(workload: Workload, request: TrafficRequest) -> Workload:
    if not (request.rate and 0 < request.rate < math.inf):
        raise BadInput(f"--rate must be a number of arrivals a second above 0, not {request.rate}")
    count = request.requests or max(_LEAST_ARRIVALS, round(request.rate * RATE_SECONDS))
    return workload._replace(
        rate=request.rate,
        requests=count,
        concurrency=workload.concurrency if request.concurrency else (min(count, _MOST_ARRIVED),),
        warmup=_WARMUP_FOR_ARRIVALS if request.warmup is None else request.warmup,
    )


def _conversing(workload: Workload, request: TrafficRequest) -> Workload:
    if request.requests:
        raise BadInput("--sessions takes the place of --requests", fix="give one of the two")
    sessions = request.sessions or SESSIONS
    return workload._replace(
        sessions=sessions,
        turns=request.turns or (0 if request.prompts else TURNS),
        alone=min(sessions, sessions if request.alone is None else request.alone),
        concurrency=workload.concurrency if request.concurrency else (sessions,),
        requests=None,
        warmup=request.warmup or 0,
        output_len=request.output_len or SESSION_OUTPUT_LEN,
        ignore_eos=False,
    )


def api_key(variable: str | None) -> dict[str, str]:
    """As one of a job's secrets."""
    if variable is None:
        return {}
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[ -~]+", key):
        raise BadInput(
            "the variable that --api-key-env names is not set to a line of ASCII",
            fix="give the variable's name, not the key, and export it in this shell",
        )
    return {API_KEY: key}
