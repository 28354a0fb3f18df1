"""The conversations of a load: how many went wrong, how, and where their transcripts are."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from gpubench.render import words
from gpubench.render.parts import Heading
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.results.serving import Findings
from gpubench.results.sessions import SessionChecks, SessionTally
from gpubench.results.verdicts import WRONG_SESSIONS

_KINDS = {
    "wrong_value": "a wrong value",
    "foreign_value": "another session's value",
    "malformed_call": "a malformed call",
    "loop": "a loop",
    "garbled": "garbled text",
    "check": "failed --check",
}
_STYLES = {"higher": "bold red", "lower": "green", "unsure": "yellow", "reference": "dim"}


def draw(found: Findings, folder: str) -> Drawing:
    verdicts = {
        (row.variant, row.concurrency): row.verdict or "reference"
        for row in found.ratios
        if row.figure == WRONG_SESSIONS
    }
    several = len({each.concurrency for each in found.checks}) > 1
    yield Heading("sessions that went wrong")
    yield table(
        (
            "variant",
            ">at once",
            ">under load",
            ">left out",
            ">rate",
            ">99% interval",
            "verdict",
            ">alone",
            "the load",
        ),
        (
            (
                each.variant,
                str(each.concurrency) if several else "",
                *_rate(each.loaded),
                _verdict(verdicts.get((each.variant, each.concurrency), "")),
                f"{_count(each.alone)} {words.percent(each.alone.rate)}" if each.alone else "",
                _against_alone(each),
            )
            for each in found.checks
        ),
    )
    for each in found.checks:
        level = f"at {each.concurrency}" if several else ""
        place = " ".join(filter(None, [each.variant, "under load", level]))
        yield from _details(place, each.loaded)
    for variant, alone in {each.variant: each.alone for each in found.checks}.items():
        yield from _details(f"{variant} alone".strip(), alone) if alone else ()
    tallies = [tally for each in found.checks for tally in (each.loaded, each.alone) if tally]
    yield from _advice(tallies, folder)


def _rate(tally: SessionTally) -> tuple[Cell, ...]:
    bounds = f"{words.percent(tally.low)}–{words.percent(tally.high)}" if tally.asked else ""
    # When a server dies, the sessions that were already wrong are the only ones to be judged.
    rate = words.percent(tally.rate) if tally.asked > tally.unfinished else ""
    left_out = f"{tally.unfinished:,}" if tally.unfinished else ""
    return (_count(tally), "bold red" if tally.wrong else ""), left_out, rate, bounds


def _count(tally: SessionTally) -> str:
    return f"{tally.wrong:,}/{tally.asked:,}"


def _verdict(verdict: str) -> Cell:
    return verdict, _STYLES.get(verdict, "")


def _against_alone(checks: SessionChecks) -> Cell:
    text = {"higher": "makes it worse", "lower": "makes it better"}.get(checks.verdict)
    return text or checks.verdict, _STYLES.get(checks.verdict, "")


def _details(place: str, tally: SessionTally) -> Iterator[str]:
    if kinds := [f"{count:,} × {_KINDS[kind]}" for kind, count in tally.kinds.items() if count]:
        yield f"{place}: {', '.join(kinds)}"
    for session in tally.examples:
        assert session.fault
        detail = shorten(session.fault.detail, 160, placeholder="…")
        yield f"  {session.transcript}, turn {session.fault.turn}: {detail}"
    if tally.unfinished:
        left_out = f"{words.count(tally.unfinished, 'session')} left out"
        yield f"{place}: {left_out}, since a request failed: {tally.error}".removesuffix(": ")


def _advice(tallies: Sequence[SessionTally], folder: str) -> Iterator[str]:
    if any(tally.wrong for tally in tallies):
        yield f"every failed transcript is below {folder}"
    if any(tally.unfinished for tally in tallies):
        yield "a verdict needs a difference that holds however those left out would have gone"
    if cut := sum(tally.truncated for tally in tallies):
        yield f"warning: {cut:,} of the wrong replies ran into --output-len; it may be too low"
    if all(tally.kinds["malformed_call"] == tally.asked > 0 for tally in tallies):
        yield "warning: no session got its calls right; does the server run a tool-call parser?"
    elif all(tally.kinds["check"] == tally.asked > 0 for tally in tallies):
        yield "warning: no session passed --check; is the function right?"
