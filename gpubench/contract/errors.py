"""The one family of errors, which both ends of the pipe raise alike."""

import errno
from collections.abc import Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    """An error as data, for the pipe, a journal, a run record or `--json`."""

    status: int
    what: str
    where: str = ""
    evidence: str = ""
    fix: str = ""

    def on_host(self, host: str) -> "Problem":
        """If it is about a path, says whose path that is."""
        return self._replace(where=f"{host}:{self.where}") if self.where.startswith("/") else self

    def error(self) -> "Error":
        kinds = (Failed, BadInput, HostError, Refused, Interrupted)
        kind = next((kind for kind in kinds if kind.status == self.status), Failed)
        return kind(self.what, where=self.where, evidence=self.evidence, fix=self.fix)


class Error(Exception):
    """Says what failed, where, on what evidence, and what to do next."""

    status = 1

    def __init__(self, what: str, *, where: str = "", evidence: str = "", fix: str = "") -> None:
        super().__init__(what)
        self.problem = Problem(self.status, what, where, evidence, fix)


class Failed(Error):
    """The work failed: a compile error, a failed test, a regression, a crashed server."""


class BadInput(Error):
    """Wrong usage or a bad file."""

    status = 2


class HostError(Error):
    """The host is unreachable, or lacks something."""

    status = 3


class Refused(Error):
    """Refused or stopped, to protect what runs on the host."""

    status = 4


class Interrupted(Error):
    """Interrupted, and cleaned up."""

    status = 130


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def problem_of(error: Exception) -> Problem:
    """Any exception as a problem that a user can act on."""
    if isinstance(error, Error):
        return error.problem
    if isinstance(error, OSError) and error.strerror:
        fix = "free some space and run the command again" if is_disk_full(error) else ""
        return Problem(HostError.status, error.strerror, str(error.filename or ""), fix=fix)
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Problem(
        Failed.status,
        f"internal error: {type(error).__name__}: {error}",
        f"{frame.filename}:{frame.lineno}",
        fix="this is a bug in gpubench; please report it",
    )


def together(problems: Sequence[Problem]) -> Error:
    """The first, with what the others say below its evidence."""
    first, *others = dict.fromkeys(problems)
    more = (text for other in others for text in (other.what, other.evidence))
    evidence = "\n".join(filter(None, [first.evidence, *more]))
    fix = next((problem.fix for problem in problems if problem.fix), "")
    return first._replace(evidence=evidence, fix=fix).error()
