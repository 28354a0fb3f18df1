"""The entries under a target's `test` and `bench`: what each runs, and how it is judged."""

from collections.abc import Collection
from typing import Literal

from gpubench.config import rows, units
from gpubench.config.node import Fields, Node
from gpubench.config.programs import FRAMEWORKS, labelled
from gpubench.contract.build import Expression, Program, Target

_PROGRAM_KEYS = ("name", "program", "args", "each", "fail", "pass", "timeout")
_BENCH_KEYS = ("rows", "unit", "rate_unit", "format", "case", "variant", "checks_itself")
_FORMATS: tuple[Literal["nvbench", "google-benchmark"], ...] = ("nvbench", "google-benchmark")


def programs_of(
    target: Target, node: Node, kind: str, files: Collection[str]
) -> tuple[Program, ...]:
    programs: dict[str, Program] = {}
    entries = node.sequence()
    for number, entry in enumerate(entries, 1):
        if isinstance(entry.value, str):
            entry = entry._replace(value={"program": entry})
        fields = entry.fields(*_PROGRAM_KEYS, *(_BENCH_KEYS if kind == "bench" else FRAMEWORKS))
        _check_keys(fields)
        expressions = rows.expressions(fields)
        first = expressions[0] if expressions else Expression("")
        numbered = str(number) if len(entries) > 1 else ""
        for label, program in labelled(target, entry, fields, kind, numbered, files):
            if label in programs:
                raise entry.error(f"has two entries named {label}")
            programs[label] = program._replace(
                name=f"{target.name}/{label}",
                args=program.args + fields["args"].texts(),
                each=fields.get("each", Node.line, ""),
                fail=fields.get("fail", Node.pattern, ""),
                passes=fields.get("pass", Node.pattern, ""),
                expressions=expressions,
                rows=first.match,
                unit=first.unit or "us",
                case=fields.get("case", Node.line, ""),
                variant=fields.get("variant", Node.line, ""),
                checks_itself=fields.get("checks_itself", Node.boolean, False),
                timeout_s=fields["timeout"].parsed(units.seconds) if "timeout" in fields else None,
                format=fields["format"].choice(_FORMATS) if "format" in fields else "",
            )
    return tuple(programs.values())


def _check_keys(fields: Fields) -> None:
    if "format" in fields and "rows" in fields:
        raise fields["rows"].error("has no effect beside `format`", "remove one of them")
    for key in ("case", "variant", "checks_itself"):
        if key in fields and not ("format" in fields or "rows" in fields):
            fix = "a bench with the harness names its own cases and variants, and checks them"
            raise fields[key].error("needs `rows` or `format` beside it", fix)
