"""Narrows a target to the programs that names such as `saxpy/test` stand for."""

import glob

from gpubench.config.node import suggestion
from gpubench.contract.build import Program, Target
from gpubench.contract.errors import BadInput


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
