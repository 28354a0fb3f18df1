"""From the names on a command line to the revision that a job builds."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from gpubench.config import targets as target_files
from gpubench.config import tuned
from gpubench.config.node import suggestion
from gpubench.contract.build import Revision, Target
from gpubench.contract.errors import BadInput
from gpubench.contract.kernels import Goal
from gpubench.workflows.kernels import selection
from gpubench.workflows.tree.scan import Tree


def targets_of(tree: Tree) -> dict[str, Target]:
    known, saved = target_files.load(tree.root, tree.manifest), tuned.load(tree.root)
    return {name: target._replace(saved=saved.get(name, ())) for name, target in known.items()}


def revision_of(
    tree: Tree,
    known: dict[str, Target],
    names: Sequence[str],
    goal: Goal,
    peers: bool = False,
    line_info: bool = False,
) -> Revision:
    """`line_info` lets a sanitizer or profiler name source lines; it changes no instruction."""
    if line_info:
        known = {name: t._replace(flags=(*t.flags, "-lineinfo")) for name, t in known.items()}
    if not known:
        raise BadInput(
            "the project has no kernels",
            where=str(tree.root / "kernels"),
            fix=f"put sources in kernels/NAME/, or have `gpubench init` write {target_files.FILE}",
        )
    chosen = [_trimmed(target, goal, peers) for target in _named(known, names, goal)]
    if goal != "build":
        idle = [t.name for t in chosen if not (t.tests if goal == "test" else t.benches)]
        if idle and (names or len(idle) == len(chosen)):
            kind = "test" if goal == "test" else "bench"
            raise BadInput(
                f"{', '.join(idle)} has no {kind}",
                fix=f"add a {kind}.cu or {kind}.py, or a `{kind}` entry in {target_files.FILE},"
                " where `init` may have left one as a comment",
            )
        chosen = [target for target in chosen if target.name not in idle]
    # A script may load any kernel, so the library is always whole.
    needs_library = (goal == "build" and not names) or any(t.has_scripts for t in chosen)
    library = [target for target in known.values() if target.common and needs_library]
    return Revision(tree.hash, tuple(chosen), tuple(library))


def counterpart(tree: Tree, label: str, working: Revision, peers: bool) -> Revision:
    """Those of the working tree's targets that have a bench in another revision too."""
    try:
        known = targets_of(tree)
    except BadInput as error:
        where = error.problem.where.removeprefix(f"{tree.root}/")
        raise error.problem._replace(where=f"{label}:{where}").error() from None
    wanted = [target.name for target in working.targets]
    names = [
        name for name in wanted if name in known and _trimmed(known[name], "bench", peers).benches
    ]
    if not names:
        fix = f"name a later revision, or commit the bench first, with {target_files.FILE} if any"
        raise BadInput(f"{label} has no bench of {', '.join(wanted)}", fix=fix)
    # Of a folder of programs, only those that the working tree runs.
    running = {bench.name for target in working.targets for bench in target.benches}
    for name in names:
        benches = [b.name for b in known[name].benches if b.name in running or not b.one_of_many]
        known[name] = selection.with_its_tests(known[name], *benches) if benches else known[name]
    return revision_of(tree, known, names, "bench", peers)


def target_name(text: str) -> str:
    """A target's folder does as well as its name, since that is what a shell completes."""
    return text.removeprefix("kernels/").rstrip("/")


def _named(known: dict[str, Target], names: Sequence[str], goal: Goal) -> list[Target]:
    """For `test` and `bench`, a name may also be TARGET/PROGRAM."""
    narrowed = selection.only if goal == "test" else selection.with_its_tests
    wanted: dict[str, list[str]] = {}
    for name in map(target_name, names) if names else known:
        target = name.partition("/")[0] if goal in ("test", "bench") else name
        if target not in known:
            raise BadInput(f"there is no target {target}", fix=suggestion(target, known))
        wanted.setdefault(target, []).append(name)
    return [
        known[target] if target in parts else narrowed(known[target], *parts)
        for target, parts in wanted.items()
    ]


def _trimmed(target: Target, goal: Goal, peers: bool) -> Target:
    """Without what this job will not run, so that it is not built either."""
    if goal == "build":
        return target
    benches = tuple(
        bench
        for bench in target.benches
        if goal != "test" and (peers or not PurePosixPath(bench.script).match("bench_peers*"))
    )
    tests = () if goal == "profile" else target.tests
    if goal == "test":
        tests += tuple(bench for bench in target.benches if bench.checks_itself)
    used = {program.binary for program in tests + benches}
    binaries = tuple(binary for binary in target.binaries if binary.name in used)
    return target._replace(tests=tests, benches=benches, binaries=binaries)
