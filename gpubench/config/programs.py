"""What an entry under `test` or `bench` runs: one program, a folder of them, or a framework."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Literal

from gpubench.config.globs import matching
from gpubench.config.node import Fields, Node
from gpubench.contract.build import SOURCE_SUFFIXES, Program, Target

FRAMEWORKS: tuple[Literal["pytest", "ctest"], ...] = ("pytest", "ctest")

_MAIN = re.compile(rb"^\s*(?:int|auto)\s+main\s*\(", re.M)


def has_main(source: Path) -> bool:
    return _MAIN.search(source.read_bytes()) is not None


def names_program(entry: Node) -> bool:
    return isinstance(entry.value, str) or bool(entry.mapping().keys() & {"program", *FRAMEWORKS})


def sources_run_by(entry: Node, root: Path, files: Collection[str]) -> list[str]:
    """Each is a program of its own."""
    node = entry if isinstance(entry.value, str) else entry.mapping().get("program")
    if node is None or node.value is None:
        return []
    if (several := _several(node.line(), files)) is not None:
        return [
            path for path in several if path.endswith(SOURCE_SUFFIXES) and has_main(root / path)
        ]
    return [path for path in matching(node.line(), files) if path.endswith(SOURCE_SUFFIXES)]


def labelled(
    target: Target, entry: Node, fields: Fields, kind: str, number: str, files: Collection[str]
) -> list[tuple[str, Program]]:
    """Its programs, each with its name within the target. `number` tells entries apart."""
    first, *others = [key for key in ("program", *FRAMEWORKS) if key in entry.mapping()] or [""]
    if others:
        raise entry.error(f"has both `{first}` and `{others[0]}`", "make them two entries")
    subject = " ".join(fields[key].line() for key in ("case", "variant") if key in fields)
    name = fields.get("name", Node.line, subject)
    for framework in (each for each in FRAMEWORKS if each == first):
        if framework == "ctest" and not target.cmake:
            raise fields["ctest"].error("needs a target with `cmake`")
        program = Program("", args=fields[framework].texts(), framework=framework)
        return [(name or framework + number, program)]
    if "program" not in fields:
        return [(name or kind + number, _only_one(target, entry, kind))]
    path = fields["program"].line()
    if (several := _several(path, files)) is None:
        return [
            (name or kind + number, _program(target, next(iter(matching(path, files)), path), path))
        ]
    found = [_program(target, each, each)._replace(one_of_many=True) for each in several]
    if not (found := [program for program in found if program.binary or program.script]):
        fix = "it must match Python scripts, or sources that have a `main`"
        raise fields["program"].error(f"is {path}, which matches no program", fix)
    stems = (p.binary.partition("/")[2] or PurePosixPath(p.script).stem for p in found)
    return [(f"{name}-{stem}" if name else stem, p) for stem, p in zip(stems, found, strict=True)]


def _several(path: str, files: Collection[str]) -> list[str] | None:
    """The files that a pattern or a folder stands for. None if it is neither."""
    if path in files:
        return None
    if re.search(r"[*?]", path):
        return matching(path, files)
    return matching(f"{path}/*", files) if path.endswith("/") or path == "." else None


def _program(target: Target, file: str, written: str) -> Program:
    if built := next((binary for binary in target.binaries if binary.sources == (file,)), None):
        return Program("", binary=built.name)
    return Program("", script=written) if written.endswith(".py") else Program("", path=written)


def _only_one(target: Target, entry: Node, kind: str) -> Program:
    conventional = target.tests if kind == "test" else target.benches
    candidates = conventional or [Program("", binary=binary.name) for binary in target.binaries]
    if len(candidates) != 1:
        raise entry.error("needs a `program`", "name the file to run, from the project's root")
    return candidates[0]
