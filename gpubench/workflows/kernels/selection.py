"""Narrows a target to the one program that a name such as `saxpy/test` stands for."""

import glob

from gpubench.config.node import suggestion
from gpubench.contract.build import Program, Target
from gpubench.contract.errors import BadInput


def only(target: Target, name: str) -> Target:
    """A program with `each` may be followed by a space and one of its files, as in a run."""
    tests, benches = (_matching(group, name) for group in (target.tests, target.benches))
    if not tests + benches:
        known = [program.name for program in target.tests + target.benches]
        raise BadInput(f"there is no test or bench {name}", fix=suggestion(name, known))
    used = {program.binary for program in tests + benches}
    binaries = tuple(binary for binary in target.binaries if binary.name in used)
    return target._replace(tests=tests, benches=benches, binaries=binaries)


def _matching(programs: tuple[Program, ...], name: str) -> tuple[Program, ...]:
    whole = tuple(each for each in programs if name in (each.name, each.binary))
    return whole or tuple(
        each._replace(each=glob.escape(name.removeprefix(f"{each.name} ")))
        for each in programs
        if each.each and name.startswith(f"{each.name} ")
    )
