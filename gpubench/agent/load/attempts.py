"""Runs the user's own command against a server, and reads the figures in its JSON."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from gpubench.agent.jobs.streaming import stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load.plan import Attempt
from gpubench.agent.processes import describe_exit
from gpubench.agent.servers.secrets import Mask

_TAIL = 4 << 20
_LARGEST_FILE = 64 << 20
_MOST_FIGURES = 200


def attempt(
    job: Job,
    command: str,
    cwd: Path,
    env: dict[str, str],
    folder: Path,
    timeout_s: float,
    mask: Mask,
) -> Attempt:
    """`folder` is new, and in the job's output. It receives the log, and is GPUBENCH_OUT."""
    folder.mkdir(parents=True)
    log, printed = folder / "output.log", ""
    with ExitStack() as stack:
        stack.callback(lambda: log.write_bytes(mask.data(log.read_bytes())))
        file = stack.enter_context(log.open("w", encoding="utf-8", errors="surrogateescape"))

        def keep(text: str) -> None:
            file.write(text)

        def output(text: str) -> None:
            nonlocal printed
            keep(text)
            printed = (printed + text)[-_TAIL:]

        end = stream(
            job,
            ["bash", "-o", "pipefail", "-c", command],
            cwd,
            {**env, "GPUBENCH_OUT": str(folder)},
            output,
            errors=keep,
            timeout_s=timeout_s,
        )
    name = str(log.relative_to(job.folder.path))
    if end.cut_off or end.returncode:
        return Attempt(f"it {end.cut_off or describe_exit(end.returncode)}", end.seconds, name, {})
    figures: dict[str, float] = {}
    for text in (printed, *_written(folder)):
        figures.update(_numbers(_last_object(text)))
    return Attempt("", end.seconds, name, dict(list(figures.items())[:_MOST_FIGURES]))


def _written(folder: Path) -> Iterator[str]:
    for path in sorted([*folder.glob("*.json"), *folder.glob("*.jsonl")]):
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            yield path.read_text(encoding="utf-8-sig", errors="replace")


def _last_object(text: str) -> dict[str, Any]:
    """The last JSON object that begins a line, among whatever else was printed."""
    found: dict[str, Any] = {}
    text, end = f"\n{text}", 0
    while (start := text.find("\n{", end)) >= 0:
        end = start + 1
        with suppress(RecursionError, ValueError):
            found, end = json.JSONDecoder(parse_int=float).raw_decode(text, start + 1)
    return found


def _numbers(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{key}.")
        elif isinstance(value, float) and math.isfinite(value):
            yield prefix + key, value
