"""Libraries, their verdicts and their symbols."""

from collections.abc import Iterator, Sequence

from gpubench.contract.binaries import RUNS, ArchVerdict, Library, Machine, Symbol
from gpubench.render import words
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.workflows.hostfiles.inspect import Inspected

_OUTCOMES = {
    "native": ("runs natively", "green"),
    "jit": ("runs after JIT", "yellow"),
    "partly": ("partly", "bold red"),
    "no": ("does not run", "bold red"),
    "unknown": ("unknown", "bold red"),
    "host": ("no GPU code", "dim"),
}
_WITHOUT_CODE_SHOWN, _LACKING_SHOWN, _SYMBOLS_SHOWN, _LONGEST_NAME = 5, 12, 50, 140
_STUBS_SHOWN = 5


def draw(inspected: Inspected) -> Drawing:
    machines, libraries = inspected.machines, inspected.libraries
    if inspected.symbol:
        for library in libraries:
            yield from _symbols(library, machines)
        return
    with_code = [library for library in libraries if library.verdicts[0].outcome != "host"]
    shown = libraries if len(libraries) - len(with_code) <= _WITHOUT_CODE_SHOWN else with_code
    if shown:
        headings = ("library", ">size", "machine code", "PTX", *map(_heading, machines), "why")
        yield table(headings, map(_row, shown))
    if left_out := len(libraries) - len(shown):
        yield f"{left_out:,} libraries have no GPU code; --json lists them"
    for library in libraries:
        for verdict in library.verdicts:
            yield from _lacking(library, verdict)
            yield from _stubs(library, verdict)


def _heading(machine: Machine) -> str:
    return f"on {machine.arch}" + (f", CUDA {machine.cuda}" if machine.cuda else "")


def _outcome(verdict: ArchVerdict) -> tuple[str, str]:
    text, style = _OUTCOMES[verdict.outcome]
    if verdict.stub and verdict.outcome == "unknown":
        return "in doubt", style
    return (
        (f"{text} (has stubs)", "yellow" if verdict.outcome in RUNS else style)
        if verdict.stubs
        else (text, style)
    )


def _row(library: Library) -> list[Cell]:
    return [
        library.name,
        words.size(library.size),
        " ".join(library.machine_code),
        " ".join(library.ptx + library.lto),
        *map(_outcome, library.verdicts),
        _reasons(library.verdicts),
    ]


def _reasons(verdicts: Sequence[ArchVerdict]) -> str:
    if len({verdict.reason for verdict in verdicts}) == 1:
        return verdicts[0].reason
    return "\n".join(f"{verdict.arch}: {verdict.reason}" for verdict in verdicts if verdict.reason)


def _lacking(library: Library, verdict: ArchVerdict) -> Iterator[str]:
    if verdict.lacking:
        kernels = words.count(verdict.lacking_count, "kernel")
        yield f"\n{library.name} has no code for {verdict.arch} in {kernels}:"
        yield from (f"  {_short(name)}" for name in verdict.lacking[:_LACKING_SHOWN])
        if verdict.lacking_count > _LACKING_SHOWN:
            yield f"  and {verdict.lacking_count - _LACKING_SHOWN:,} more; --symbol finds any"
    if verdict.hidden:
        yield f"\n{library.name}: some kernels that lack code cannot be named: {verdict.hidden}"


def _stub_count(library: Library, verdict: ArchVerdict) -> str:
    count = ("at least " if verdict.unchecked else "") + words.count(len(verdict.stubs), "kernel")
    return f"{library.name} has only a stub for {verdict.arch} in {count}"


def _stubs(library: Library, verdict: ArchVerdict) -> Iterator[str]:
    if verdict.stubs:
        names = list(dict.fromkeys(map(_short, verdict.stubs)))
        yield f"\nwarning: {_stub_count(library, verdict)}, which may trap or do nothing:"
        yield from (f"  {name}" for name in names[:_STUBS_SHOWN])
        yield "  --symbol judges any kernel, and says why"
    elif verdict.unchecked:
        yield (
            f"\n{library.name}: not every kernel was checked for traps on {verdict.arch}: "
            f"{verdict.unchecked}"
        )


def _symbols(library: Library, machines: Sequence[Machine]) -> Drawing:
    if library.symbols:
        verdicts = (
            f"{_OUTCOMES[v.outcome][0]} on {v.arch}" + (f" ({v.reason})" if v.reason else "")
            for v in library.verdicts
        )
        yield f"{library.name}: {'; '.join(verdicts)}"
        ordered = sorted(
            library.symbols, key=lambda s: (not any(v.stub for v in s.verdicts), s.kind != "kernel")
        )
        rows: list[list[Cell]] = [
            [
                symbol.kind,
                *(_cell(symbol, machine) for machine in machines),
                _short(symbol.name),
            ]
            for symbol in ordered[:_SYMBOLS_SHOWN]
        ]
        yield table(("kind", *map(_heading, machines), "symbol"), rows)
        if len(library.symbols) > _SYMBOLS_SHOWN:
            yield f"and {len(library.symbols) - _SYMBOLS_SHOWN:,} more, which --json lists"
        yield from _why(library)
        yield ""
    if library.unsearched:
        yield f"{library.name} was not searched in full: {library.unsearched}"


def _cell(symbol: Symbol, machine: Machine) -> Cell:
    return next((_outcome(v) for v in symbol.verdicts if v.arch == machine.arch), "")


def _why(library: Library) -> Iterator[str]:
    verdicts = [verdict for symbol in library.symbols for verdict in symbol.verdicts]
    reasons = dict.fromkeys(f"{_outcome(v)[0]} on {v.arch}: {v.reason}" for v in verdicts if v.stub)
    yield from list(reasons)[:_STUBS_SHOWN]
    for found in library.verdicts:
        if found.stubs:
            doubt = "" if verdicts else "; which of them a host function launches is not known"
            yield f"warning: {_stub_count(library, found)}{doubt}"


def _short(name: str) -> str:
    name = name.replace("(anonymous namespace)::", "").removeprefix("void ")
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
