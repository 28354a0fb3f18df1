import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gpubench.agent.network import probe
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import process_tree
from gpubench.agent.servers.health import readiness
from gpubench.contract.engines import ENGINES, engine_named
from gpubench.contract.recipe import Ready, Recipe


@pytest.fixture
def engine():
    """Its `pages` are text by path, and `asked` lists the paths of its requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(server.denial or (200 if self.path in server.pages else 404))
            self.end_headers()
            self.wfile.write(server.pages.get(self.path, "").encode())

        def do_OPTIONS(self):
            server.asked.append("OPTIONS")
            self.send_response(server.preflight if self.headers["Origin"] else 405)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked = {}, []
        server.denial, server.preflight = 0, 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_passive_probe_never_asks_sglang_for_the_page_that_generates(engine):
    engine.pages = {"/health": "", "/v1/models": ""}
    assert Endpoints(engine.url, ENGINES["sglang"]).passive().ok
    assert engine.asked == ["/ready", "/v1/models"]
    assert Endpoints(engine.url, engine_named("")).passive().ok
    assert "/health" not in engine.asked


@pytest.mark.parametrize(
    ("preflight", "then"), [(200, ["OPTIONS", "OPTIONS"]), (501, ["OPTIONS", "/ready", "/ready"])]
)
def test_a_key_that_was_refused_is_not_sent_again_if_there_is_another_way(engine, preflight, then):
    engine.denial, engine.preflight = 401, preflight
    endpoints = Endpoints(engine.url, ENGINES["sglang"], "wrong")
    assert all(probe.is_well(endpoints.passive()) for _ in range(3))
    assert engine.asked == ["/ready", *then]
    engine.shutdown()
    engine.server_close()
    assert not probe.is_well(endpoints.passive())


@pytest.mark.parametrize(
    ("owner", "denial", "path", "is_asked"),
    [
        ("sglang", 0, "/health", False),
        ("sglang", 401, "/health_generate", False),
        ("sglang", 0, "/metrics", True),
        ("vllm", 0, "/health", True),
    ],
)
def test_a_recipes_own_probe_is_not_repeated_where_it_may_generate(
    engine, tmp_path, owner, denial, path, is_asked
):
    engine.pages = {path: "", "/v1/models": f'{{"data":[{{"owned_by":"{owner}"}}]}}'}
    engine.denial = denial
    recipe = Recipe("app", port=engine.server_port, ready=Ready(path))
    us = [process_tree.find(os.getpid())]
    assert not readiness.healthy(recipe, us, {}, tmp_path / "server.log").lacking
    assert (path in engine.asked) == is_asked


def test_a_proxy_in_the_environment_is_not_used(engine, monkeypatch):
    monkeypatch.setenv("http_proxy", engine.url)
    monkeypatch.setenv("no_proxy", "")
    probe.request(f"{engine.url}/health")
    assert engine.asked == ["/health"]  # a proxy is asked for the whole URL


def test_requests_in_flight_are_summed_over_ranks_and_unknown_without_metrics(engine):
    assert Endpoints(engine.url, ENGINES["vllm"]).in_flight().requests is None
    engine.pages["/metrics"] = (
        "# TYPE vllm:num_requests_running gauge\n"
        'vllm:num_requests_running{engine="0",model_name="a b"} 2.0\n'
        'vllm:num_requests_running{engine="1",model_name="a b"} 1e1\n'
        "vllm:num_requests_waiting 1\n"
        "vllm:num_requests_waiting_by_reason 50\n"
    )
    assert Endpoints(engine.url, ENGINES["vllm"]).in_flight().requests == 13
