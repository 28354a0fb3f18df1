"""Turns a built revision's tests and benches into commands."""

import glob
import mmap
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Callable, Literal, NamedTuple, Optional

from gpubench.agent.build.builder import Product
from gpubench.agent.build.defines import as_variables
from gpubench.agent.build.own_builds import OwnBuild
from gpubench.agent.build.toolchain import arch_variables
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import python_style, suites
from gpubench.agent.process.commands import output_of
from gpubench.contract.arch import Arch
from gpubench.contract.build import HARNESS_LIBRARY, LIBRARY, Program, Target
from gpubench.contract.errors import Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.package import BUNDLE

DELIVERY = "results.json"

_FORMAT_ARGUMENTS = {
    "": (),
    "nvbench": ("--json", "{}"),
    "google-benchmark": ("--benchmark_out={}", "--benchmark_out_format=json"),
}
# A Python import of the harness, or the variable that a program linked with it must read.
_HARNESS_MARK = re.compile(rb"gpubench(?:\.| import )harness|GPUBENCH_DUTY")


class BuiltTarget(NamedTuple):
    """A target of one revision, built."""

    revision: int  # its place in the plan, since two revisions may have the same tree
    tree: str
    target: Target
    cwd: Path
    products: dict[str, Product]
    failures: dict[str, Problem] = {}  # noqa: RUF012 - by the name of a target or a binary
    own: Optional[OwnBuild] = None
    defaults: dict[str, str] = {}  # noqa: RUF012 - variables that the host and the target may set too

    def failure_of(self, program: Program) -> Optional[Problem]:
        return self.failures.get(self.target.name) or self.failures.get(program.binary)

    @property
    def can_run(self) -> bool:
        return not all(map(self.failure_of, self.target.tests + self.target.benches))


class Invocation(NamedTuple):
    """A program, ready to start."""

    revision: int
    tree: str
    target: Target
    program: Program
    kind: Literal["test", "bench"]
    name: str
    cwd: Path
    env: dict[str, str]
    command: tuple[str, ...] = ()
    harnessed: bool = False  # and so paces itself
    refusal: str = ""  # why it fails without being started
    only_variants: tuple[str, ...] = ()  # in place of the job's filter
    overdue: Optional[Callable[[], str]] = None  # see `stream`

    def arguments(self, out: Path) -> tuple[str, ...]:
        delivery = (word.format(out / DELIVERY) for word in _FORMAT_ARGUMENTS[self.program.format])
        return (*self.command, *delivery, *suites.arguments(self.program.framework, out))


def environment(job: Job, place: BuiltTarget) -> dict[str, str]:
    env = {**place.defaults, **job.env, "PYTHONUNBUFFERED": "1", "NO_COLOR": "1", "TERM": "dumb"}
    env.update(arch_variables([*map(Arch.of, place.target.archs)]) if place.target.archs else {})
    env.update(place.target.env)
    env.update(place.own.env if place.own else {})
    env.update(as_variables(place.target.defines))
    for variable, library in (("GPUBENCH_LIB", LIBRARY), ("GPUBENCH_HARNESS_LIB", HARNESS_LIBRARY)):
        if library in place.products:
            env[variable] = str(place.products[library].path)
    return env


def invocations(job: Job, *places: BuiltTarget) -> list[Invocation]:
    """Call it after the targets' `prepare`, which may make the files that `each` names."""
    found: list[Invocation] = []
    for place in places:
        revision, tree, target, cwd = place[:4]
        env = environment(job, place)
        kinds: list[tuple[Literal["test", "bench"], Program]] = [("test", p) for p in target.tests]
        kinds += [("bench", program) for program in target.benches]
        for kind, program in kinds:
            base = Invocation(revision, tree, target, program, kind, program.name, cwd, env)
            if failure := place.failure_of(program):
                found.append(base._replace(refusal=failure.what))
            else:
                found += _expand(_with_command(job, place, base))
    return _with_python_tests(job, found)


def _with_command(job: Job, place: BuiltTarget, base: Invocation) -> Invocation:
    program = base.program
    if program.framework == "ctest":
        assert place.own
        return base._replace(command=(*place.own.ctest, *program.args))
    if program.binary:
        product = place.products[program.binary]
        command = (str(product.path), *program.args)
        return base._replace(command=command, harnessed=product.uses_harness)
    if program.path:
        path = _located(program.path, place, base.env)
        if base.kind == "test" and path.name == "pytest":
            base = base._replace(program=program._replace(framework="pytest"))
        command = (str(path), *program.args)
        return base._replace(
            command=command, harnessed=_mentions_harness(path), refusal=_why_missing(path, place)
        )
    search = os.pathsep.join(filter(None, [str(BUNDLE), base.env.get("PYTHONPATH")]))
    base = base._replace(env={**base.env, "PYTHONPATH": search})
    if program.framework:
        return base._replace(command=(job.site.interpreter, "-m", "pytest", *program.args))
    path = place.cwd / program.script
    command = (job.site.interpreter, str(path), *program.args)
    return base._replace(command=command, harnessed=_mentions_harness(path))


def _located(name: str, place: BuiltTarget, env: Mapping[str, str]) -> Path:
    """What CMake built, a path from the project's root, or a program on the PATH."""
    if place.own and name in place.own.files:
        return place.own.files[name]
    path = place.cwd / os.path.expanduser(name)
    if "/" in name or path.is_file():
        return path
    return Path(shutil.which(name, path=env["PATH"]) or path)


def _why_missing(path: Path, place: BuiltTarget) -> str:
    """Where there is more to say than starting it would."""
    if not (place.own and place.target.cmake) or path.exists():
        return ""
    built = ", ".join(name for name in place.own.files if not name.endswith((".a", ".so")))
    return f"there is no {path.name}; name one of the programs that CMake built: {built or 'none'}"


def _with_python_tests(job: Job, programs: list[Invocation]) -> list[Invocation]:
    """One start of the host's Python serves all the tests that share a module path."""
    groups = defaultdict(list)
    for number, each in enumerate(programs):
        by_python = each.program.script or (
            each.program.framework == "pytest" and not each.program.path
        )
        if each.kind == "test" and by_python and not each.refusal:
            groups[each.env["PATH"], each.env.get("PYTHONPATH")].append(number)
    for numbers in groups.values():
        tests = [programs[number] for number in numbers]
        paths = [
            str(test.cwd / test.program.script) if test.program.script else "" for test in tests
        ]
        said = output_of([job.site.interpreter, python_style.__file__, *paths], tests[0].env)
        # If Python does not run, they stay as they are, and starting them tells why.
        for number, style in zip(numbers, said.splitlines()[-len(numbers) :]):
            programs[number] = _in_style(job, programs[number], style)
    return programs


def _in_style(job: Job, test: Invocation, style: str) -> Invocation:
    python, script = job.site.interpreter, test.program.script
    if style == python_style.LACKS_PYTEST and script:
        return test._replace(
            refusal=f"it only defines tests, and {python} has no pytest to run them:"
            " install pytest there, or have the file run them itself"
        )
    if style == python_style.LACKS_PYTEST:
        fix = "install it there, or name another `python` in hosts.yaml"
        return test._replace(refusal=f"{python} has no pytest: {fix}")
    if style == python_style.IDLE_TESTS:
        text = f"{test.name} defines tests, but its `__main__` block does not seem to call any"
        job.emit(Note(text, warning=True))
    if style == python_style.PYTEST and script:
        command = (python, "-m", "pytest", script, *test.command[2:])
        return test._replace(command=command, program=test.program._replace(framework="pytest"))
    return test


def _mentions_harness(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return _HARNESS_MARK.search(content) is not None
    except (OSError, ValueError):  # missing or empty, which starting it will tell
        return False


def _expand(base: Invocation) -> Iterator[Invocation]:
    if base.refusal or not base.program.each:
        yield base
        return
    root = os.path.join(base.cwd, "")
    pattern = os.path.join(glob.escape(root), os.path.expanduser(base.program.each))
    matches = sorted(match.removeprefix(root) for match in glob.glob(pattern, recursive=True))
    if not matches:
        raise Failed(
            f"no file matches `each: {base.program.each}` of {base.name}",
            where=root,
            fix="check the pattern, and that the files are synced or made by `prepare`",
        )
    for match in matches:
        argument = f"./{match}" if match.startswith("-") else match
        yield base._replace(name=f"{base.name} {match}", command=(*base.command, argument))
