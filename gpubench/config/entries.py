"""The entries under a target's `test` and `bench`: what each runs, and how it is judged."""

import re
from collections.abc import Collection
from typing import Literal

from gpubench.config import units
from gpubench.config.node import Node
from gpubench.config.programs import FRAMEWORKS, labelled
from gpubench.contract.build import MICROSECONDS, Program, Target

_PROGRAM_KEYS = ("name", "program", "args", "each", "fail", "timeout")
_FORMATS: tuple[Literal["nvbench", "google-benchmark"], ...] = ("nvbench", "google-benchmark")


def programs_of(
    target: Target, node: Node, kind: str, files: Collection[str]
) -> tuple[Program, ...]:
    programs: dict[str, Program] = {}
    entries = node.sequence()
    for number, entry in enumerate(entries, 1):
        if isinstance(entry.value, str):
            entry = entry._replace(value={"program": entry})
        fields = entry.fields(
            *_PROGRAM_KEYS, *(("rows", "unit", "format") if kind == "bench" else FRAMEWORKS)
        )
        if "format" in fields and "rows" in fields:
            raise fields["rows"].error("has no effect beside `format`", "remove one of them")
        numbered = str(number) if len(entries) > 1 else ""
        for label, program in labelled(target, entry, fields, kind, numbered, files):
            if label in programs:
                raise entry.error(f"has two entries named {label}")
            programs[label] = program._replace(
                name=f"{target.name}/{label}",
                args=program.args + fields["args"].texts(),
                each=fields.get("each", Node.line, ""),
                fail=fields.get("fail", Node.pattern, ""),
                rows=_rows(fields["rows"], "unit" in fields) if "rows" in fields else "",
                unit=fields.get("unit", lambda unit: unit.choice(MICROSECONDS), "us"),
                timeout_s=fields["timeout"].parsed(units.seconds) if "timeout" in fields else None,
                format=fields["format"].choice(_FORMATS) if "format" in fields else "",
            )
    return tuple(programs.values())


def _rows(node: Node, has_unit: bool) -> str:
    groups = re.compile(node.pattern()).groupindex
    if "time" not in groups:
        raise node.error("has no group named time", r"for example: 'took (?P<time>[\d.]+)'")
    if not has_unit and "unit" not in groups:
        raise node.error("needs a `unit` beside it", f"choose from {', '.join(MICROSECONDS)}")
    return node.pattern()
