"""Runs the user's own command against a server, and reads the figures in its JSON."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpubench.agent.jobs.streaming import stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.exits import describe_exit
from gpubench.agent.secrets import Mask
from gpubench.contract.load import Attempt

_LOG = "output.log"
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
    """`folder` is new, and in the job's output. It receives the log and GPUBENCH_OUT's files."""
    draft = job.folder.bin / "attempts" / folder.name  # never pulled, so it may hold a secret
    draft.mkdir(parents=True)
    try:
        found = _run(job, command, cwd, {**env, "GPUBENCH_OUT": str(draft)}, draft, timeout_s)
    finally:
        _publish(draft, folder, mask)
    return found._replace(log=str((folder / _LOG).relative_to(job.folder.path)))


def _run(
    job: Job, command: str, cwd: Path, env: dict[str, str], out: Path, timeout_s: float
) -> Attempt:
    printed = ""
    with (out / _LOG).open("w", encoding="utf-8", errors="surrogateescape") as file:

        def keep(text: str) -> None:
            file.write(text)

        def output(text: str) -> None:
            nonlocal printed
            keep(text)
            printed = (printed + text)[-_TAIL:]

        shell = ["bash", "-o", "pipefail", "-c", command]
        end = stream(job, shell, cwd, env, output, errors=keep, timeout_s=timeout_s)
    failed = end.cut_off or end.returncode
    failure = f"it {end.cut_off or describe_exit(end.returncode)}" if failed else ""
    figures: dict[str, float] = {}
    for text in (printed, *_written(out)):
        figures.update(_numbers(_last_object(text)))
    return Attempt(failure, end.seconds, "", dict(list(figures.items())[:_MOST_FIGURES]))


def _publish(draft: Path, folder: Path, mask: Mask) -> None:
    """SGLang's benchmark, for one, writes the server's settings among its results, key and all."""
    draft.mkdir(exist_ok=True)  # the command may have removed it
    for path in list(draft.rglob("*")):
        if path.is_file() and mask.occurs_in(path):
            mask.copy(path, masked := draft.with_name("masked"))
            masked.replace(path)
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(folder)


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
