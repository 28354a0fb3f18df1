"""The table of an `ab`, and the doubts beside a load's figures."""

import pytest

from gpubench.contract.errors import Failed
from gpubench.contract.load import EngineFigures, Measurement, Sample, Workload
from gpubench.render import grid, serving
from gpubench.render.tables import Table
from gpubench.results.load_figures import load_figures
from gpubench.results.record import Serving, Setting, TrialRecord
from gpubench.results.serving import findings


def measured(latency_ms=1e4, tokens=20_000, *others):
    done = Sample("completed", "", 0, latency_ms / 9, latency_ms, 8, tokens, chunks=tokens)
    return Measurement(1, 1, (done, *others))


def drawn(workload, **variants):
    settings = tuple(Setting(name, (trial,)) for name, trial in variants.items())
    run = Serving("s", workload, settings)
    for part in serving.draw(run, findings(run), "."):
        yield from grid.lines(part, 999) if isinstance(part, Table) else [part]


def trial(latency_ms, *others):
    repeats = tuple(measured(latency_ms + at, 20_000 + at, *others) for at in range(5))
    return TrialRecord(0, True, startup_s=600.0, measurements=repeats)


def test_long_names_doubts_and_crashes_fit_in_100_columns():
    variants = {
        "attention-backend=flashinfer": trial(1e4),
        "attention-backend=triton": trial(2e4, Sample("error", "gone")),
        "fa3": TrialRecord(0, True, problem=Failed("it ran out of memory " * 3).problem),
    }
    lines = [line for line in drawn(Workload(), **variants) if isinstance(line, str)]
    assert max(map(len, lines)) <= 100
    assert "attention-backend=triton: unsure, since requests failed" in lines


def test_at_a_rate_the_verdict_is_on_latency_since_arrivals_decide_the_throughput():
    lines = drawn(Workload(rate=5), a=trial(1e4), b=trial(2e4))
    row = next(line for line in lines if isinstance(line, str) and line.startswith("b "))
    assert row.split()[-3::2] == ["2.000", "slower"]


@pytest.mark.parametrize(
    ("tokens", "gauged", "doubt"),
    [(300, True, ""), (90, True, "accept length"), (90, False, ""), (1, False, "no TPOT")],
)
def test_a_figure_that_this_load_cannot_show_has_a_warning(tokens, gauged, doubt):
    found = measured(1e3, tokens)._replace(engine=EngineFigures(3.0, gauged=gauged))
    warnings = load_figures("", [found], Workload(output_len=1, slo={"tpot": 50})).warnings
    assert [doubt in text for text in warnings] == ([True] if doubt else [])
