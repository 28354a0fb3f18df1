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
