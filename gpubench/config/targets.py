"""Targets: by convention from the folders in kernels/, and as kernels/build.yaml describes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from gpubench.config import document, parameters, units
from gpubench.config.entries import programs_of
from gpubench.config.flags import UNSAFE, flags_of, paths_of
from gpubench.config.globs import matching
from gpubench.config.node import Fields, Node
from gpubench.config.programs import has_main, names_program, sources_run_by
from gpubench.contract.build import SOURCE_SUFFIXES, Binary, Program, Target
from gpubench.contract.errors import BadInput
from gpubench.contract.site import is_set_by_gpubench

FILE = "kernels/build.yaml"

_DEFAULT_FLAGS = ("-O3", "-std=c++17")
_FOR_NVCC = ("sources", "flags", "include", "libs", "rdc")
_OWN_BUILDS = ("make", "cmake", "extension")
_FOR_ALL = ("arch", "env", "prepare", "test", "bench", "tune")


def load(root: Path, files: Collection[str]) -> dict[str, Target]:
    """`files` are the tree's; one that is not synced is no source."""
    described = document.read(root / FILE) if (root / FILE).exists() else Node(FILE, "", None)
    top = described.fields("flags", "include", "convention", "targets")
    base = Target(
        "",
        flags=top.get("flags", flags_of, _DEFAULT_FLAGS),
        include=(*paths_of(top["include"]), "kernels"),
    )
    folders = defaultdict(list)
    conventional = files if top.get("convention", Node.boolean, True) else ()
    for path in sorted(path for path in conventional if path.startswith("kernels/")):
        name, slash, _ = path.removeprefix("kernels/").partition("/")
        if slash and path.endswith((*SOURCE_SUFFIXES, ".py")):
            folders[name].append(path)

    targets = {}
    for name, node in top["targets"].mapping().items():
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise node.error("is not a target's name", "use letters, digits and . _ + -")
        if name not in folders and node.mapping().keys() == {"tune"}:
            continue  # its folder has been deleted
        folder = folders.pop(name, [])
        targets[name] = _described(base._replace(name=name), node, folder, root, files)
    claimed = {source for target in targets.values() for source in target.sources}
    for name, paths in folders.items():
        target = _by_convention(base._replace(name=name), [p for p in paths if p not in claimed])
        if target.common or target.tests or target.benches:
            targets[name] = target
    for source in (source for target in targets.values() for source in target.sources):
        if UNSAFE.search(source):
            fix = 'rename it without any of " $ ` \\'
            raise BadInput("nvcc would pass this name to a shell", where=source, fix=fix)
    brought = [name for name, target in targets.items() if _is_python_project(target)]
    if brought and not any(_mentions_us(root / path) for path in files if path.endswith(".py")):
        targets |= {name: targets[name]._replace(plain_python=True) for name in brought}
    return dict(sorted(targets.items()))


def _is_python_project(target: Target) -> bool:
    own = target.cmake or target.extension or any(t.framework == "pytest" for t in target.tests)
    programs = target.tests + target.benches
    apart = not (target.sources or any(each.script.startswith("kernels/") for each in programs))
    return bool(own or apart) and target.has_scripts


def _mentions_us(path: Path) -> bool:
    """As in `from gpubench import harness`, or GPUBENCH_LIB."""
    return re.search(rb"gpubench|GPUBENCH_\w*LIB", path.read_bytes()) is not None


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
        elif file.suffix in SOURCE_SUFFIXES:
            common.append(path)
    return target._replace(
        common=tuple(common),
        binaries=tuple(binaries),
        tests=tuple(programs["test"]),
        benches=tuple(programs["bench"]),
    )


def _described(
    base: Target, node: Node, folder: list[str], root: Path, files: Collection[str]
) -> Target:
    fields = node.fields(*_FOR_NVCC, *_OWN_BUILDS, *_FOR_ALL)
    target = base._replace(
        prepare=fields.get("prepare", Node.text, ""),
        tune=parameters.space(fields["tune"]),
        archs=tuple(a for n in fields["arch"].sequence() for a in n.parsed(units.architectures)),
        env=_variables(fields["env"]),
    )
    entries = fields["test"].sequence() + fields["bench"].sequence()
    if own := next((key for key in _OWN_BUILDS if key in fields), ""):
        target = _with_own_build(target, own, fields, root, files)
    elif "sources" in fields or folder or entries:
        target = _compiled(
            target, fields, _sources(fields["sources"], files) or folder, root, files
        )
    else:
        fix = f"give it `sources`, `cmake`, `extension`, `make` or kernels/{base.name}/"
        raise node.error("has nothing to build", fix)
    tests, benches = (
        programs_of(target, fields[kind], kind, files) if kind in fields else conventional
        for kind, conventional in (("test", target.tests), ("bench", target.benches))
    )
    return target._replace(tests=tests, benches=benches)


def _with_own_build(
    target: Target, key: str, fields: Fields, root: Path, files: Collection[str]
) -> Target:
    from gpubench.config.own_builds import cmake_of, folder_with

    allowed = (key,) if key == "make" else (key, "flags", "include")
    for other in (*_FOR_NVCC, *_OWN_BUILDS):
        if other in fields and other not in allowed:
            raise fields[other].error(f"has no effect beside `{key}`", "remove one of them")
    if key == "make":
        return target._replace(make=fields["make"].text())
    target = target._replace(flags=flags_of(fields["flags"]), include=paths_of(fields["include"]))
    if key == "extension":
        return target._replace(extension=folder_with("setup.py", fields[key], files))
    ctest = Program(f"{target.name}/ctest", framework="ctest")
    return target._replace(cmake=cmake_of(fields[key], root, files), tests=(ctest,))


def _compiled(
    target: Target, fields: Fields, paths: Sequence[str], root: Path, files: Collection[str]
) -> Target:
    target = target._replace(
        flags=target.flags + flags_of(fields["flags"]),
        include=paths_of(fields["include"]) + target.include,
        libs=paths_of(fields["libs"]),
        rdc=fields.get("rdc", Node.boolean, False),
    )
    entries = fields["test"].sequence() + fields["bench"].sequence()
    named = dict.fromkeys(path for entry in entries for path in sources_run_by(entry, root, files))
    if "sources" in fields and not all(map(names_program, entries)):
        whole = Binary(f"{target.name}/{target.name}", tuple(paths))
        target = target._replace(binaries=(whole,))
    else:
        target = _by_convention(target, paths)
    alone = [path for path in named if all(b.sources != (path,) for b in target.binaries)]
    if not alone:
        return target
    # What the programs share is linked into each, so it cannot have a `main` of its own.
    common = tuple(
        path for path in target.common if path not in alone and not has_main(root / path)
    )
    stems = Counter(PurePosixPath(b.name).name for b in target.binaries)
    stems.update(PurePosixPath(path).stem for path in alone)
    binaries = (
        Binary(f"{target.name}/{stem if stems[stem] == 1 else path.replace('/', '-')}", (path,))
        for path, stem in ((path, PurePosixPath(path).stem) for path in alone)
    )
    return target._replace(common=common, binaries=(*target.binaries, *binaries))


def _variables(node: Node) -> dict[str, str]:
    for name, value in node.variables().items():
        if is_set_by_gpubench(name):
            raise value.error(
                "is gpubench's to set", "choose cards with --gpu, or the host's `gpus`"
            )
    return {name: "" if v.value is None else v.text() for name, v in node.variables().items()}


def _sources(node: Node, files: Collection[str]) -> tuple[str, ...]:
    found = []
    for item in node.sequence():
        matches = [p for p in matching(item.line(), files) if p.endswith((*SOURCE_SUFFIXES, ".py"))]
        if not matches:
            fix = "paths start at the project's root, and excluded files do not count"
            raise item.error(f"has {item.text()}, which matches no source file", fix)
        found += matches
    return tuple(dict.fromkeys(found))
