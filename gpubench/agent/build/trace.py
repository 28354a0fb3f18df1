"""What the processes of one build step asked of the system, from the log that tracer.c writes.

Nothing here knows an option of any compiler. Whatever a tool read, or looked for and did not
find, is an input, whichever flag, directive or variable led it there.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# NVIDIA's front ends ask for the date too, but their input has no macros left to put it in.
_PRINTS_DATES = re.compile(r"cc1(plus)?|clang.*|date")
# These take the whole environment at their start, so their scripts must say what they use of it.
_INTERPRETER = re.compile(r"(ba|da|a|k|z)?sh|busybox|(python|perl|ruby)[\d.]*")
_EXPANDED = re.compile(r"\$\{?([A-Za-z_]\w*)")
_CAPITALS = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
# What the loader and the shells use without asking the C library.
_ALWAYS_USED = ("PATH", "HOME", "BASH_ENV", "LD_LIBRARY_PATH", "LD_PRELOAD")
_NOT_A_FILE = re.compile(r"/(proc|sys|dev(?!/shm/))(/|$)")


class UnknownInput(Exception):
    """A step cannot be cached. The text says why."""


class Accesses(NamedTuple):
    """Paths are absolute, and spelled as the tools spelled them."""

    signatures: dict[str, set[str]]  # each path's, whenever it was looked up; empty if absent
    read: set[str]
    listed: set[str]
    resolved: set[str]  # the tool asked where their links lead
    variables: set[str]
    for_this_machine: bool  # as with -march=native
    written: set[str]
    created: set[str]  # those of them that were not there


class _Record(NamedTuple):
    kind: str
    program: str
    detail: str
    subject: str


def read_trace(log: Path, pid: int, program: str, may_connect: str = "") -> Accesses:
    """`program` is the step's first process. Raises UnknownInput if the log is not all of it.

    `may_connect` matches the programs that have another use for a socket than to hand work over.
    """
    records: dict[str, list[_Record]] = defaultdict(list)
    for record in _records(log):
        if record.kind != "connect" or not re.fullmatch(may_connect, record.program):
            records[record.kind].append(record)
    records["launch"].append(_Record("launch", "", str(pid), program))
    _require_complete(records)

    signatures = defaultdict(set)
    for kind in ("read", "probe", "list", "resolve"):
        for record in records[kind]:
            if not _NOT_A_FILE.match(record.subject):
                signatures[record.subject].add(record.detail)

    def subjects(kind: str) -> set[str]:
        return {record.subject for record in records[kind]}

    variables = {*_ALWAYS_USED, *subjects("variable")}
    variables.update(_EXPANDED.findall(" ".join(subjects("argument"))))
    for script in {r.subject for r in records["read"] if _INTERPRETER.fullmatch(r.program)}:
        variables.update(_variables_in(script) if script in signatures else ())
    native = any(re.search(r"(^|=)native\b", argument) for argument in subjects("argument"))
    looked_at = subjects("read"), subjects("list"), subjects("resolve")
    created = {record.subject for record in records["write"] if not record.detail}
    return Accesses(signatures, *looked_at, variables, native, subjects("write"), created)


def _records(log: Path) -> Iterator[_Record]:
    try:
        texts = iter(os.fsdecode(log.read_bytes()).split("\0"))
    except FileNotFoundError:
        raise UnknownInput("the list of what it read could not be written") from None
    return map(_Record, texts, texts, texts, texts)


def _require_complete(records: dict[str, list[_Record]]) -> None:
    silent = Counter((record.detail, record.subject) for record in records["launch"])
    silent.subtract((r.detail, r.subject) for r in records["start"] + records["fail"])
    for _, program in silent.elements():
        raise UnknownInput(
            f"what {program} reads cannot be seen: it is linked statically, "
            "or was started without LD_PRELOAD"
        )
    for record in records["connect"]:
        raise UnknownInput(f"{record.program} talks to a server, which may read anything")
    if any(_PRINTS_DATES.fullmatch(record.program) for record in records["date"]):
        raise UnknownInput("it uses the date or time, as __DATE__, __TIME__ and __TIMESTAMP__ do")


def _variables_in(script: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(script) and "\0" not in (text := os.fsdecode(Path(script).read_bytes())):
            return _EXPANDED.findall(text) + _CAPITALS.findall(text)
    return []
