"""What stands between a recipe's libraries or kernels and their running."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubench.contract.binaries import RUNS, ArchVerdict, Library

_MOST_KERNELS, _LONGEST_NAME = 10, 120
_SAYINGS = {"no": "does not run", "partly": "runs only partly", "unknown": "may not run"}


class Fault(NamedTuple):
    text: str
    certain: bool = True


def of_libraries(target: str, libraries: Sequence[Library]) -> Iterator[Fault]:
    if not libraries:
        yield Fault(f"{target} holds no library")
    for library in libraries:
        yield from (_fault(library.name, v) for v in library.verdicts if v.outcome not in RUNS)
        for found in library.verdicts:
            if found.stubs:
                example = found.stubs[0][:_LONGEST_NAME]
                text = (
                    f"{library.name} has kernels that are stubs on {found.arch}, such as {example}"
                )
                yield Fault(text, certain=False)


def of_kernels(target: str, pattern: str, libraries: Sequence[Library]) -> Iterator[Fault]:
    """Each must run from one library at least: a package picks among its builds as it loads.

    A library also picks among its kernels, so stubs only warn while some other match may run.
    """
    copies: dict[tuple[str, str], list[tuple[str, ArchVerdict]]] = defaultdict(list)
    for library in libraries:
        for symbol in library.symbols:
            for found in symbol.verdicts if symbol.kind == "kernel" else ():
                subject = f"{symbol.name[:_LONGEST_NAME]} in {library.name}"
                copies[symbol.name, found.arch].append((subject, found))
    if not copies:
        doubt = next((f" ({x.name}: {x.unsearched})" for x in libraries if x.unsearched), "")
        yield Fault(f"no kernel in {target} matches {pattern}{doubt}", certain=not doubt)
    may_run = {v.arch for found in copies.values() for _, v in found if v.outcome != "no"}
    faults = [
        min((_fault(s, v, v.stub and v.arch in may_run) for s, v in found), key=lambda f: f.certain)
        for found in copies.values()
        if not any(verdict.outcome in RUNS for _, verdict in found)
    ]
    faults.sort(key=lambda fault: not fault.certain)
    yield from faults[:_MOST_KERNELS]
    if rest := faults[_MOST_KERNELS:]:
        yield Fault(f"and {len(rest)} more kernels", any(fault.certain for fault in rest))


def _fault(subject: str, found: ArchVerdict, excused: bool = False) -> Fault:
    text = f"{subject} {_SAYINGS[found.outcome]} on {found.arch}: {found.reason}"
    return Fault(text, not excused and (found.outcome != "unknown" or found.unloadable))
