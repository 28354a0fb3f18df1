"""`gpubench inspect`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpubench.contract.binaries import INSPECT, RUNS, InspectionRequest, Library, Machine
from gpubench.contract.errors import Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.outputs import LIST_OUTPUTS
from gpubench.workflows.hostfiles import outputs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.hosts.venvs import site_with


class Inspected(NamedTuple):
    host: str
    machines: tuple[Machine, ...]
    symbol: str
    libraries: tuple[Library, ...]
    problem: Problem | None


def inspect(
    remote: Remote,
    targets: Sequence[str],
    archs: Sequence[str],
    cuda: str,
    symbol: str,
    python: str | None,
    ignore_case: bool = False,
) -> Inspected:
    host = remote.host
    question = InspectionRequest(
        site_with(remote, python),
        tuple(targets),
        tuple(archs),
        cuda,
        _in_either_case(symbol) if ignore_case else symbol,
        host.building.archs,
        host.gpu.required,
    )
    machines, libraries = remote.call(INSPECT, question)
    if any("/.gpubench/built/" in library.path for library in libraries):
        outputs.warn_if_behind(remote, remote.call(LIST_OUTPUTS, remote.site))
    cards = ", ".join(machine.arch for machine in machines)
    if not libraries:
        fault = f"there is no library in {', '.join(targets)}"
    elif symbol:
        fault = _symbol_fault(libraries, symbol, cards)
        kinds = {each.kind for library in libraries for each in library.symbols}
        if "kernel" not in kinds and not ignore_case:
            remote.emit(Note(f"no kernel's name has {symbol}; with -i, either case matches"))
    elif failing := sum(not library.runs for library in libraries):
        fault = f"not everything runs on {cards}: of the {len(libraries)} above, {failing} failed"
    else:
        fault = ""
    return Inspected(
        host.name, machines, symbol, libraries, Failed(fault).problem if fault else None
    )


def _in_either_case(pattern: str) -> str:
    literal = pattern.replace("[", "[[]")
    return re.sub("[A-Za-z]", lambda letter: f"[{letter[0]}{letter[0].swapcase()}]", literal)


def _symbol_fault(libraries: Sequence[Library], pattern: str, cards: str) -> str:
    """A host function may launch any kernel of its library, so it takes the library's verdict."""
    holders = [library for library in libraries if library.symbols]
    if not holders:
        return f"no kernel or exported symbol matches {pattern}"
    failing = []
    for library in holders:
        own = [found for symbol in library.symbols for found in symbol.verdicts]
        failing += [found for found in own or library.verdicts if found.outcome not in RUNS]
    if failing and all(found.stub and found.outcome == "unknown" for found in failing):
        return f"some of what matches is in doubt on {cards}"
    return f"not everything that matches runs on {cards}" if failing else ""
