"""Targets: by convention from the folders in kernels/, and as kernels/build.yaml describes them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from gpubench.config import document, parameters
from gpubench.config.entries import programs_of
from gpubench.config.flags import UNSAFE, flags_of, paths_of
from gpubench.config.globs import matching
from gpubench.config.node import Node
from gpubench.contract.build import Binary, Program, Target
from gpubench.contract.errors import BadInput

FILE = "kernels/build.yaml"

_DEFAULT_FLAGS = ("-O3", "-std=c++17")
_SOURCES = (".cu", ".cpp", ".cc", ".cxx", ".c")


def load(root: Path, files: Collection[str]) -> dict[str, Target]:
    """`files` are the tree's; one that is not synced is no source."""
    described = document.read(root / FILE) if (root / FILE).exists() else Node(FILE, "", None)
    top = described.fields("flags", "include", "targets")
    base = Target(
        "",
        flags=top.get("flags", flags_of, _DEFAULT_FLAGS),
        include=(*paths_of(top["include"]), "kernels"),
    )
    folders = defaultdict(list)
    for path in sorted(path for path in files if path.startswith("kernels/")):
        name, slash, _ = path.removeprefix("kernels/").partition("/")
        if slash and path.endswith((*_SOURCES, ".py")):
            folders[name].append(path)

    targets = {}
    for name, node in top["targets"].mapping().items():
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise node.error("is not a target's name", "use letters, digits and . _ + -")
        targets[name] = _described(base._replace(name=name), node, folders.pop(name, []), files)
    claimed = {source for target in targets.values() for source in target.sources}
    for name, paths in folders.items():
        target = _by_convention(base._replace(name=name), [p for p in paths if p not in claimed])
        if target.common or target.tests or target.benches:
            targets[name] = target
    for source in (source for target in targets.values() for source in target.sources):
        if UNSAFE.search(source):
            fix = 'rename it without any of " $ ` \\'
            raise BadInput("nvcc would pass this name to a shell", where=source, fix=fix)
    return dict(sorted(targets.items()))


def _by_convention(target: Target, paths: Sequence[str]) -> Target:
    common, binaries = [], []
    programs: dict[str, list[Program]] = {"test": [], "bench": []}
    for path in paths:
        file = PurePosixPath(path)
        kind = next((kind for kind in programs if file.name.startswith(kind)), None)
        name = f"{target.name}/{path.removeprefix(f'kernels/{target.name}/')}"
        if kind and file.suffix == ".py":
            programs[kind].append(Program(name, script=path))
        elif kind and file.suffix == ".cu":
            binaries.append(Binary(name.removesuffix(".cu"), (path,)))
            programs[kind].append(Program(binaries[-1].name, binary=binaries[-1].name))
        elif file.suffix in _SOURCES:
            common.append(path)
    return target._replace(
        common=tuple(common),
        binaries=tuple(binaries),
        tests=tuple(programs["test"]),
        benches=tuple(programs["bench"]),
    )


def _described(base: Target, node: Node, folder: list[str], files: Collection[str]) -> Target:
    keys = ("sources", "flags", "include", "libs", "rdc", "make", "prepare", "test", "bench")
    fields = node.fields(*keys, "tune")
    target = base._replace(
        flags=base.flags + flags_of(fields["flags"]),
        include=paths_of(fields["include"]) + base.include,
        libs=paths_of(fields["libs"]),
        rdc=fields.get("rdc", Node.boolean, False),
        make=fields.get("make", Node.text, ""),
        prepare=fields.get("prepare", Node.text, ""),
        tune=parameters.space(fields["tune"]),
    )
    entries = fields["test"].sequence() + fields["bench"].sequence()
    if target.make:
        for key in keys[:5]:
            if key in fields:
                raise fields[key].error("has no effect beside `make`", "remove one of them")
    elif "sources" in fields and any(not _names_program(entry) for entry in entries):
        binary = Binary(f"{target.name}/{target.name}", _sources(fields["sources"], files))
        target = target._replace(binaries=(binary,))
    elif "sources" in fields or folder or entries:
        target = _by_convention(target, _sources(fields["sources"], files) or folder)
    else:
        raise node.error(
            "has nothing to build", f"give it `sources`, `make` or kernels/{base.name}/"
        )
    return target._replace(
        tests=programs_of(target, fields["test"], "test") if "test" in fields else target.tests,
        benches=programs_of(target, fields["bench"], "bench")
        if "bench" in fields
        else target.benches,
    )


def _names_program(entry: Node) -> bool:
    return isinstance(entry.value, str) or "program" in entry.mapping()


def _sources(node: Node, files: Collection[str]) -> tuple[str, ...]:
    found = []
    for item in node.sequence():
        matches = [p for p in matching(item.line(), files) if p.endswith((*_SOURCES, ".py"))]
        if not matches:
            fix = "paths start at the project's root, and excluded files do not count"
            raise item.error(f"has {item.text()}, which matches no source file", fix)
        found += matches
    return tuple(dict.fromkeys(found))
