"""Requests that arrive by the clock, limits on their times, and the engine's own figures."""

import random
from itertools import pairwise
from statistics import fmean, stdev

import pytest

from gpubench.agent.load import engine_figures, generator
from gpubench.agent.load.driver import Driver
from gpubench.agent.load.exchange import Client
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.network.probe import HttpReply
from gpubench.config import checks
from gpubench.contract.engines import ENGINES
from gpubench.contract.errors import Failed
from gpubench.contract.load import Measurement, Sample, Workload
from gpubench.results.load_figures import load_figures
from tests.rig.waiting import wait_until

ARRIVING = Workload((16,), requests=16, warmup=0, input_len=8, output_len=2, rate=100, seed=3)


def measured(url, workload):
    events = []
    Driver(Client(url), workload, (), events.append).measure()
    return next(event for event in events if isinstance(event, Measurement))


def test_gaps_between_arrivals_are_exponential_with_exactly_the_rate_asked_for():
    gaps = [b - a for a, b in pairwise(generator.arrivals(random.Random(1), 20, 5000))]
    assert (fmean(gaps), stdev(gaps)) == (pytest.approx(0.05), pytest.approx(0.05, rel=0.05))
    assert generator.arrivals(random.Random(1), 20, 1) == [0]


def test_requests_arrive_when_the_seed_says_whatever_the_server_does(paced):
    server = paced(ttft_ms=1000)
    starts = [sample.start_s for sample in measured(server.url, ARRIVING).samples]
    assert starts == pytest.approx(generator.arrivals(random.Random(3), 100, 16), abs=1e-5)
    assert max(request["crowd"] for request in server.requests()) > 8


def test_the_wait_for_a_free_stream_is_part_of_the_latency(paced):
    workload = ARRIVING._replace(concurrency=(1,))
    found = measured(paced(ttft_ms=50).url, workload)
    last = found.samples[-1]
    assert last.ttft_ms - 50 >= last.waited_ms >= 15 * 50 - 150
    assert any("does not keep up" in text for text in load_figures("", [found], workload).warnings)


def test_a_load_ends_as_soon_as_its_server_is_known_to_have_ended(paced):
    client, events = Client(paced(fault="hang").url), []
    driver = Driver(client, ARRIVING._replace(rate=0.01, output_len=9), (), events.append)
    client.ending = lambda: Failed("decode crashed").problem
    with pytest.raises(Failed, match="decode crashed"):
        driver.measure()
    assert [sample.outcome for sample in events[-1].samples] == ["cut_off"]


def test_only_requests_that_meet_every_limit_are_good():
    good = Sample("completed", ttft_ms=100, latency_ms=300, output_tokens=11, chunks=11)
    late, slow = good._replace(ttft_ms=201), good._replace(latency_ms=400)
    found = Measurement(1, 2.0, (good, good, late, slow, Sample("timeout")))
    figures = load_figures("", [found], Workload(slo=checks.limits("TTFT=0.2s, tpot:20")))
    assert (figures.slo_share, figures.request_goodput) == (0.4, 1)


@pytest.mark.parametrize("text", ["", "ttft", "itl=5ms", "ttft=0", "ttft=5 parsecs", "ttft=1,5s"])
def test_limits_that_cannot_be_read_are_refused(text):
    with pytest.raises(ValueError, match="such as"):
        checks.limits(text)


class Pages(Endpoints):
    """An engine whose /metrics has these values, for each of two ranks."""

    def __init__(self, engine, **values):
        super().__init__("", ENGINES[engine])
        self.values, self.asked = values, 0

    def _get(self, path, timeout_s):
        self.asked += 1
        lines = (
            f'{self.engine.name}:{name}{{dp_rank="{rank}"}} {value}\n'
            for name, value in self.values.items()
            for rank in (0, 1)
        )
        return HttpReply(200, "".join(lines), 0) if path == "/metrics" else HttpReply(404, "", 0)


def test_sglangs_figures_are_those_of_the_measurement_and_not_of_its_whole_life(monkeypatch):
    monkeypatch.setattr(engine_figures, "_INTERVAL_S", 0.01)
    pages = Pages("sglang", prompt_tokens_total=1e3, spec_accept_length=1.5, num_queue_reqs=3)
    with engine_figures.EngineWatch([pages]) as watch:
        wait_until(lambda: pages.asked > 4)
        grown = {"prompt_tokens_total": 1100, "cached_tokens_total": 25}
        pages.values = (
            pages.values | grown | {"num_retracted_requests_total": 2, "spec_accept_length": 3}
        )
    found = watch.figures()
    assert (found[:4], set(found.queue)) == ((3, 200, 50, 4), {6})
    assert found.gauged


def test_vllms_accept_length_comes_from_its_counters():
    pages = Pages("vllm", spec_decode_num_drafts_total=10, spec_decode_num_accepted_tokens_total=90)
    with engine_figures.EngineWatch([pages]) as watch:
        pages.values = {name: value + 20 for name, value in pages.values.items()}
    assert watch.figures()[:4] == (2, None, None, None)
