"""A log's lines, each parted from what loggers and launchers put before it."""

import re
from typing import Literal, NamedTuple

from gpubench.contract.colours import without_colours

Level = Literal["", "info", "warning", "error"]

_LONGEST = 1000  # no pattern sees more of a line, which keeps the time linear

# Launchers name the process on each of its lines: (Worker_TP0 pid=7), [rank0]:
# Before those comes compose's name for the container: llm-1  |
_WRITER = re.compile(
    r"(?:[a-z][\w.-]{0,60} +\| )?"
    r"(?:\([\w .:-]{1,60} pid=\d[^()]{0,60}\) ?|\[(?:rank|default)\d+\]: ?)*"
)
_LEVEL = r"DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL"
# In turn: those of vLLM, of glog and torch, of llama.cpp, any with a date, and a bare level.
_STAMP = re.compile(
    rf"(?P<named>{_LEVEL}) [\d:. -]+(?P<origin>\[[\w./]+:\d+\]) ?"
    r"|\[?(?P<glog>[DIWEF])\d{3,4} [\d:.]+ [^\]]*\] ?"
    r"|\d+\.\d\d\.\d{3}\.\d{3} (?P<letter>[DIWE]) "
    r"|(?:\[\d[\d :.,/-]{7}[\w :.,/-]{0,60}\]|\d{4}-\d\d-\d\d[ T][\d:.,]+Z?) ?"
    rf"(?:[ \[|-]*(?P<dated>{_LEVEL})\b[\]:]? *)?"
    rf"|(?P<bare>{_LEVEL}): *"
)
_LEVELS: dict[str, Level] = {"D": "info", "I": "info", "W": "warning"}
_HARMLESS = re.compile(
    r"\bWARN(?:ING)?\b|(?i:warning:)|\bIgnor(?:e|ing)\b"
    r"|(?i:no such container|failed to start containers)"  # scripts try such things, and go on
)


class LogLine(NamedTuple):
    whole: str
    text: str  # with its indentation
    writer: str = ""
    stamped: bool = False  # a logger wrote it
    level: Level = ""
    origin: str = ""  # vLLM stamps each line of a record, with the place that logged it


def lines_of(log: str) -> list[str]:
    """Those that say something. A progress bar counts once for each time that it is drawn."""
    return [line.rstrip() for line in re.split(r"[\r\n]", without_colours(log)) if line.strip()]


def is_harmless(line: str) -> bool:
    return _HARMLESS.search(line[:200]) is not None


def parse(log: str) -> list[LogLine]:
    return [line for whole in lines_of(log) if (line := _parsed(whole[:_LONGEST])).text.strip()]


def _parsed(whole: str) -> LogLine:
    writer = found[0] if (found := _WRITER.match(whole)) else ""
    text, writer = whole[len(writer) :], writer.strip()
    if not (stamp := _STAMP.match(text)):
        return LogLine(whole, text, writer)
    name = next(filter(None, stamp.group("named", "glog", "letter", "dated", "bare")), "")
    level: Level = _LEVELS.get(name[0], "error") if name else ""
    return LogLine(whole, text[stamp.end() :], writer, True, level, stamp["origin"] or "")
