"""Puts a server's crash into words."""

import re
import time
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.process.exits import describe_exit, signal_of
from gpubench.agent.servers.health import diagnosis
from gpubench.agent.servers.health.log_lines import lines_of
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import Failed
from gpubench.contract.server_state import End

_EXAMINED_BYTES = 2 << 20
_HINTS, _LONGEST_HINT = 5, 400


def crash(
    folder: ServerFolder,
    how: str,
    returncode: Optional[int] = None,
    since: int = 0,
    first_error: Optional[int] = None,
) -> End:
    """`how` completes the sentence "NAME …". The log before `since` is too old to be the cause."""
    log = folder.log
    if first_error is not None and log.size() - first_error > _EXAMINED_BYTES:
        data = log.read(first_error, _EXAMINED_BYTES).data.rpartition(b"\n")[0]
    else:
        data = log.last(_EXAMINED_BYTES, since)
    found = diagnosis.diagnose(_masked(folder, data), folder.launch().plan.recipe, returncode)
    headline = found.headline.removeprefix("error: ")  # which the terminal puts before it
    error = Failed(
        f"{headline} ({folder.name} {how})" if headline else f"{folder.name} {how}",
        where=str(log.path),
        evidence=found.evidence,
        fix=found.advice or _read_its_log(folder),
    )
    return End(time.time(), "crashed", returncode, found.cause, error.problem)


def timeout(folder: ServerFolder, lacking: str) -> End:
    limit = folder.launch().plan.recipe.ready.timeout_s
    end = crash(folder, f"was not ready after {limit:g} s ({lacking}), and was stopped")
    if end.problem and end.cause in ("unknown", "error"):
        fix = "raise ready.timeout, or check the recipe's `port` and `ready`"
        return end._replace(cause="timeout", problem=end.problem._replace(fix=fix))
    return end


def omission(folder: ServerFolder, pattern: str) -> End:
    """Lines that have the pattern's first word are likely to say what happened in its place."""
    words = re.findall(r"\w{3,}", re.sub(r"\\.", " ", pattern))[:1]
    lines = lines_of(_masked(folder, folder.log.last(_EXAMINED_BYTES)))
    hints = [line for line in lines if len(line) <= _LONGEST_HINT and any(w in line for w in words)]
    error = Failed(
        f"{folder.name} started without logging `{pattern}` (`must_log`), and was stopped",
        where=str(folder.log.path),
        evidence="\n".join(hints[-_HINTS:]),
        fix=f"{_read_its_log(folder)}. If that line needs a request, have `ready` send one",
    )
    return End(time.time(), "crashed", None, "not-logged", error.problem)


def exit_words(returncode: int) -> str:
    number = signal_of(returncode)
    return describe_exit(returncode) + (f" ({number.name})" if number and returncode > 0 else "")


def _masked(folder: ServerFolder, data: bytes) -> str:
    return secrets.Mask(secrets.read(folder.secrets)).data(data).decode(errors="replace")


def _read_its_log(folder: ServerFolder) -> str:
    return f"read its log: gpubench logs {folder.name} --launch {folder.number}"
