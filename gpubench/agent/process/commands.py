"""Runs a short command to its end."""

import errno
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

_QUICK_S = 30.0
# Goes before a command that computes for long: the service needs the CPU too.
LOW_PRIORITY = ("/usr/bin/env", "nice", "-n", "10")


class Completed(NamedTuple):
    """Bytes that are not text are surrogate escapes, as in a file's name."""

    returncode: int
    stdout: str
    stderr: str


def run(
    command: Sequence[str],
    env: Optional[Mapping[str, str]] = None,
    *,
    timeout_s: Optional[float] = _QUICK_S,
    cwd: Optional[Path] = None,
    input: Optional[str] = None,
) -> Completed:
    """Raises OSError if it cannot start, and TimeoutError, which is one too, if it does not end."""
    process = subprocess.Popen(
        command,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        stdout, stderr = process.communicate(os.fsencode(input or ""), timeout_s)
    except subprocess.TimeoutExpired:
        raise TimeoutError(errno.ETIMEDOUT, f"no answer in {timeout_s:g} s") from None
    finally:
        process.kill()
        # Stuck inside a driver it outlives even SIGKILL; subprocess.run would wait for ever.
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
    return Completed(process.returncode, os.fsdecode(stdout), os.fsdecode(stderr))


def output_of(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    timeout_s: float = _QUICK_S,
    input: Optional[str] = None,
) -> str:
    """What it prints; empty if it fails in any way."""
    try:
        done = run(command, env, timeout_s=timeout_s, input=input)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout
