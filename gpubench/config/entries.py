"""The entries under a target's `test` and `bench`: what each runs, and how it is judged."""

import re
from typing import Literal

from gpubench.config import units
from gpubench.config.node import Fields, Node
from gpubench.contract.build import MICROSECONDS, Program, Target

_PROGRAM_KEYS = ("name", "program", "args", "each", "fail", "timeout")
_FORMATS: tuple[Literal["nvbench", "google-benchmark"], ...] = ("nvbench", "google-benchmark")


def programs_of(target: Target, node: Node, kind: str) -> tuple[Program, ...]:
    programs: dict[str, Program] = {}
    entries = node.sequence()
    for number, entry in enumerate(entries, 1):
        if isinstance(entry.value, str):
            entry = entry._replace(value={"program": entry})
        fields = entry.fields(
            *_PROGRAM_KEYS, *(("rows", "unit", "format") if kind == "bench" else ())
        )
        label = fields.get("name", Node.line, f"{kind}{number if len(entries) > 1 else ''}")
        if label in programs:
            raise entry.error(f"has two entries named {label}")
        if "format" in fields and "rows" in fields:
            raise fields["rows"].error("has no effect beside `format`", "remove one of them")
        programs[label] = _program(target, entry, fields, kind)._replace(
            name=f"{target.name}/{label}",
            args=fields["args"].texts(),
            each=fields.get("each", Node.line, ""),
            fail=fields.get("fail", Node.pattern, ""),
            rows=_rows(fields["rows"], "unit" in fields) if "rows" in fields else "",
            unit=fields.get("unit", lambda unit: unit.choice(MICROSECONDS), "us"),
            timeout_s=fields["timeout"].parsed(units.seconds) if "timeout" in fields else None,
            format=fields["format"].choice(_FORMATS) if "format" in fields else "",
        )
    return tuple(programs.values())


def _program(target: Target, entry: Node, fields: Fields, kind: str) -> Program:
    """What an entry runs: its `program`, or else the one binary that the target has for it."""
    if "program" in fields:
        path = fields["program"].line()
        if built := next((b for b in target.binaries if b.sources == (path,)), None):
            return Program("", binary=built.name)
        return Program("", script=path) if path.endswith(".py") else Program("", path=path)
    conventional = target.tests if kind == "test" else target.benches
    candidates = conventional or [Program("", binary=binary.name) for binary in target.binaries]
    if len(candidates) != 1:
        raise entry.error("needs a `program`", "name the file to run, from the project's root")
    return candidates[0]


def _rows(node: Node, has_unit: bool) -> str:
    groups = re.compile(node.pattern()).groupindex
    if "time" not in groups:
        raise node.error("has no group named time", r"for example: 'took (?P<time>[\d.]+)'")
    if not has_unit and "unit" not in groups:
        raise node.error("needs a `unit` beside it", f"choose from {', '.join(MICROSECONDS)}")
    return node.pattern()
