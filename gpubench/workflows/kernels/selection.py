"""Narrows a target to the programs that names such as `saxpy/test` stand for."""

import glob
import posixpath
from collections.abc import Sequence

from gpubench.config.node import suggestion
from gpubench.contract.build import Program, Revision, Target
from gpubench.contract.errors import BadInput
from gpubench.contract.manifest import Manifest, folders_of

# Those of pytest's options whose value can be, or look like, a path in the tree.
_BEFORE_A_VALUE = {"-c", "-k", "-m", "-p", "--cov", "--cov-config", "--config-file", "--confcutdir"}
_BEFORE_A_VALUE |= {"--deselect", "--ignore", "--ignore-glob", "--rootdir"}


def only(target: Target, *names: str) -> Target:
    """A program with `each` may be followed by a space and one of its files, as in a run."""
    for name in names:
        if not _matching(target.tests + target.benches, name):
            known = [program.name for program in target.tests + target.benches]
            raise BadInput(f"there is no test or bench {name}", fix=suggestion(name, known))
    tests, benches = (
        tuple(dict.fromkeys(program for name in names for program in _matching(group, name)))
        for group in (target.tests, target.benches)
    )
    used = {program.binary for program in tests + benches}
    binaries = tuple(binary for binary in target.binaries if binary.name in used)
    return target._replace(tests=tests, benches=benches, binaries=binaries)


def with_its_tests(target: Target, *names: str) -> Target:
    """Benches, with every test but those that are other programs of their folder."""
    benches = only(target, *names).benches
    own = {bench.binary for bench in benches}
    judged_alone = own <= {test.binary for test in target.tests if test.one_of_many and test.binary}
    others = {t for t in target.tests if judged_alone and t.one_of_many and t.binary not in own}
    return target._replace(tests=tuple(t for t in target.tests if t not in others), benches=benches)


def with_arguments(revision: Revision, arguments: Sequence[str], files: Manifest) -> Revision:
    """Tests that they name replace a pytest entry's own, or pytest would run those as well."""
    paths = {".", *files, *folders_of(files)}

    def without_tests(words: Sequence[str]) -> list[str]:
        return [
            word
            for before, word in zip(["", *words], words, strict=False)
            if before in _BEFORE_A_VALUE or posixpath.normpath(word.partition("::")[0]) not in paths
        ]

    def extended(test: Program) -> Program:
        narrowed = test.framework == "pytest" and without_tests(arguments) != list(arguments)
        return test._replace(
            args=(*(without_tests(test.args) if narrowed else test.args), *arguments)
        )

    targets = (each._replace(tests=tuple(map(extended, each.tests))) for each in revision.targets)
    return revision._replace(targets=tuple(targets))


def _matching(programs: tuple[Program, ...], name: str) -> tuple[Program, ...]:
    whole = tuple(each for each in programs if name == each.name)
    return (
        whole
        or tuple(each for each in programs if name == each.binary)
        or tuple(
            each._replace(each=glob.escape(name.removeprefix(f"{each.name} ")))
            for each in programs
            if each.each and name.startswith(f"{each.name} ")
        )
    )
