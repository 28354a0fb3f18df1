"""Turns a built revision's tests and benches into commands."""

import glob
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from gpubench.agent.build.builder import Product
from gpubench.agent.build.defines import as_variables
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import python_style
from gpubench.agent.process.commands import output_of
from gpubench.contract.build import HARNESS_LIBRARY, LIBRARY, Program, Target
from gpubench.contract.errors import Failed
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

    def arguments(self, out: Path) -> tuple[str, ...]:
        delivery = (word.format(out / DELIVERY) for word in _FORMAT_ARGUMENTS[self.program.format])
        return (*self.command, *delivery)


def environment(job: Job, place: BuiltTarget) -> dict[str, str]:
    env = {**job.env, "PYTHONUNBUFFERED": "1", "NO_COLOR": "1", "TERM": "dumb"}
    env.update(as_variables(place.target.defines))
    for variable, library in (("GPUBENCH_LIB", LIBRARY), ("GPUBENCH_HARNESS_LIB", HARNESS_LIBRARY)):
        if library in place.products:
            env[variable] = str(place.products[library].path)
    return env


def invocations(job: Job, place: BuiltTarget) -> Iterator[Invocation]:
    """Call it after the target's `prepare`, which may make the files that `each` names."""
    revision, tree, target, cwd, products = place
    env = environment(job, place)
    kinds: list[tuple[Literal["test", "bench"], Program]] = [("test", p) for p in target.tests]
    kinds += [("bench", program) for program in target.benches]
    for kind, program in kinds:
        base = Invocation(revision, tree, target, program, kind, program.name, cwd, env)
        if program.binary:
            product = products[program.binary]
            path, base = product.path, base._replace(harnessed=product.uses_harness)
        else:
            path = cwd / (program.script or os.path.expanduser(program.path))
            base = base._replace(harnessed=_mentions_harness(path))
        if program.script:
            search = os.pathsep.join(filter(None, [str(BUNDLE), env.get("PYTHONPATH")]))
            base = base._replace(command=(job.site.interpreter,), env={**env, "PYTHONPATH": search})
        base = base._replace(command=(*base.command, str(path), *program.args))
        yield from _expand(
            _as_python_test(job, base) if program.script and kind == "test" else base
        )


def _as_python_test(job: Job, test: Invocation) -> Invocation:
    """A file that cannot be read or parsed stays a script, and starting it tells why."""
    python, path, *arguments = test.command
    said = output_of([python, python_style.__file__, path], test.env).split()
    if python_style.LACKS_PYTEST in said:
        return test._replace(
            refusal=f"it only defines tests, and {python} has no pytest to run them:"
            " install pytest there, or have the file run them itself"
        )
    if python_style.IDLE_TESTS in said:
        text = f"{test.name} defines tests, but its `__main__` block does not seem to call any"
        job.emit(Note(text, warning=True))
    if python_style.PYTEST in said:
        # At any other verbosity, which a project may configure, the totals can be missing.
        pytest = (python, "-m", "pytest", test.program.script, *arguments, "--verbosity=0")
        return test._replace(command=pytest)
    return test


def _mentions_harness(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return _HARNESS_MARK.search(content) is not None
    except (OSError, ValueError):  # missing or empty, which starting it will tell
        return False


def _expand(base: Invocation) -> Iterator[Invocation]:
    if not base.program.each:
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
