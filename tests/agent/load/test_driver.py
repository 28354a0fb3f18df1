"""The load generator, in this process, against servers in others."""

import resource
import subprocess

import pytest

from gpubench.agent.load.driver import Driver
from gpubench.agent.load.exchange import Client
from gpubench.contract.errors import Failed, HostError
from gpubench.contract.events import Note
from gpubench.contract.load import Measurement, Prompt, Workload
from gpubench.results.load_figures import load_figures
from tests.rig.paced_server import free_port

pytestmark = pytest.mark.slow

SMALL = Workload(requests=6, warmup=0, input_len=20, output_len=9)


def drive(url, workload=SMALL, prompts=(), key=""):
    """The figures of each measurement, and the warnings."""
    events = []
    Driver(Client(url, key), workload, prompts, events.append).measure()
    figures = [load_figures("", [e], workload) for e in events if isinstance(e, Measurement)]
    return figures, [event.text for event in events if isinstance(event, Note)]


def prompts_seen(server):
    """Without the one that tries whether the server takes token ids."""
    return [request["body"]["prompt"] for request in server.requests()[1:]]


def test_each_level_keeps_exactly_that_many_requests_in_flight(paced):
    server = paced(ttft_ms=300)
    workload = SMALL._replace(concurrency=(3, 12), requests=12, output_len=2)
    figures, _ = drive(server.url, workload)
    crowds = [request["crowd"] for request in server.requests()[1:]]
    assert (max(crowds[:12]), max(crowds[12:])) == (3, 12)
    assert [(f.max_concurrency, f.completed) for f in figures] == [(3, 12), (12, 12)]


def test_warm_up_requests_are_sent_and_not_counted(paced):
    server = paced()
    (figures,), _ = drive(server.url, SMALL._replace(warmup=4))
    assert (len(prompts_seen(server)), figures.completed) == (10, 6)


def test_no_time_is_shorter_than_the_server_took(paced):
    (figures,), _ = drive(paced(ttft_ms=40, tpot_ms=5).url, SMALL._replace(concurrency=(6,)))
    assert 40 <= figures.median_ttft_ms <= figures.median_e2el_ms
    assert figures.median_e2el_ms >= 40 + 8 * 5
    assert figures.output_throughput <= 6 * 9 / 0.080


def test_tokens_are_counted_from_the_usage_when_a_chunk_holds_several(paced):
    (figures,), _ = drive(paced(tokens_per_chunk=4).url)
    assert (figures.total_input_tokens, figures.total_output_tokens) == (6 * 20, 6 * 9)


def test_without_usage_chunks_are_counted_and_the_result_says_so(paced):
    (figures,), _ = drive(paced(tokens_per_chunk=4, no_usage=True).url)
    assert (figures.total_input_tokens, figures.total_output_tokens) == (None, 6 * 3)
    assert any("no usage" in warning for warning in figures.warnings)


@pytest.mark.parametrize(
    ("fault", "outcome", "error"),
    [
        ("500", "error", "HTTP 500: the scheduler is gone"),
        ("in-stream", "error", "in the stream: out of KV cache"),
        ("abort", "error", "the server ended the request with 'abort'"),
        ("garbage", "error", "a chunk is not a completion's JSON: <html>"),
        ("whole", "error", "the answer is not a stream"),
        ("cut", "cut_off", "the stream ended before the answer did"),
        ("unfinished", "cut_off", "the stream ended before the answer did"),
        ("hang", "timeout", "not finished after 2 s"),
    ],
)
def test_a_failed_request_is_counted_and_its_tokens_are_not(paced, fault, outcome, error):
    workload = SMALL._replace(concurrency=(3,), timeout_s=2)
    (figures,), _ = drive(paced(fault=fault, every=3).url, workload)
    (failure,) = figures.failures
    assert (failure.outcome, failure.requests) == (outcome, 2)
    assert failure.error.startswith(error)
    assert (figures.completed, figures.total_output_tokens) == (4, 4 * 9)


def test_a_server_that_dies_ends_the_load_with_what_was_measured(paced):
    events = []
    workload = SMALL._replace(concurrency=(1, 2, 4))
    with pytest.raises(Failed, match="every request failed at concurrency 2: connection refused"):
        Driver(Client(paced(dies=5).url), workload, (), events.append).measure()
    first = next(event for event in events if isinstance(event, Measurement))
    assert [sample.outcome for sample in first.samples].count("completed") == 3


def test_the_generator_knows_when_it_has_time_to_spare(paced):
    (figures,), _ = drive(paced(ttft_ms=500).url, SMALL._replace(requests=1))
    assert 0 < figures.generator_busy < 0.8


def test_a_closed_port_is_an_error_before_any_request():
    with pytest.raises(HostError, match=r"nothing answers at .*: connection refused"):
        Client(f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("shared", [0, 12])
def test_generated_prompts_share_exactly_the_prefix_that_was_asked_for(paced, shared):
    server = paced()
    drive(server.url, SMALL._replace(concurrency=(2, 4), repeats=2, warmup=3, shared_prefix=shared))
    seen = prompts_seen(server)
    assert {len(prompt) for prompt in seen} == {20}
    assert len({tuple(prompt[:shared]) for prompt in seen}) == 1
    assert len({prompt[shared] for prompt in seen}) == len(seen)


def test_a_seed_decides_the_prompts(paced):
    servers = [paced() for _ in range(3)]
    for server, seed in zip(servers, (7, 7, 8), strict=True):
        drive(server.url, SMALL._replace(seed=seed))
    first, same, other = map(prompts_seen, servers)
    assert first == same
    assert not any(prompt in first for prompt in other)


def test_a_server_that_takes_only_text_gets_words_and_the_user_a_warning(paced):
    server = paced(text_only=True)
    (figures,), warnings = drive(server.url)
    assert figures.total_input_tokens == 6 * 20
    assert len({prompt.split()[0] for prompt in prompts_seen(server)}) == 6
    assert warnings == ["the server takes no token ids, so --input-len counts words"]


def test_a_files_prompts_arrive_unchanged_at_the_endpoint_that_suits_them(paced):
    server, chat = paced(), ({"role": "user", "content": "größe?"},)
    lines = (Prompt('a "b"\n$c', output_len=2), Prompt(messages=chat))
    (figures,), warnings = drive(server.url, prompts=lines)
    text, messages = server.requests()[:2]
    assert (text["path"], text["body"]["prompt"]) == ("/v1/completions", 'a "b"\n$c')
    assert (messages["path"], messages["body"]["messages"]) == ("/v1/chat/completions", [*chat])
    assert figures.total_output_tokens == 3 * (2 + 9)
    assert "2 prompts are reused for 6 requests" in warnings[0]


def test_a_prompt_larger_than_the_sockets_buffer_arrives_whole(paced):
    (figures,), _ = drive(paced().url, SMALL._replace(requests=1, input_len=1_000_000))
    assert figures.total_input_tokens == 1_000_000


def test_a_wrong_key_is_explained_and_not_repeated(paced):
    with pytest.raises(Failed) as raised:
        drive(paced(api_key="right").url, key="wrong-key")
    assert "HTTP 401: Unauthorized: Bearer ***" in raised.value.problem.what
    assert "--api-key-env" in raised.value.problem.fix


def test_more_streams_than_the_soft_limit_on_files_allows_still_run(paced):
    server, limits = paced(ttft_ms=200), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, limits[1]))
    try:
        (figures,), _ = drive(server.url, SMALL._replace(concurrency=(200,), requests=200))
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 100
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert figures.completed == 200


def test_https_works_and_checks_the_certificate(paced, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", pem]
    subprocess.run(["openssl", "req", "-x509", *subject, *key, "-out", pem], check=True)
    url = paced(certificate=pem).url.replace("http:", "https:")
    with pytest.raises(HostError, match="certificate"):
        drive(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    (figures,), _ = drive(url, SMALL._replace(concurrency=(3,), output_len=2000))
    assert figures.total_output_tokens == 6 * 2000


def test_a_secret_in_an_error_is_masked_even_where_the_error_is_cut(paced):
    client = Client(paced().url, "the-api-key", ["hf_token"])
    assert client.quote("no hf_token\n" + "x" * 288 + " the-api-key, more") == (
        "no *** " + "x" * 288 + " ***,"
    )


def test_tokens_without_text_are_timed_like_any_other(paced):
    events = []
    workload = SMALL._replace(requests=1, output_len=32)
    Driver(Client(paced(blank=16).url), workload, (), events.append).measure()
    assert events[-1].samples[0].chunks == 32


def test_a_lines_fields_are_sent_even_where_they_are_false(paced):
    server, fields = paced(), {"temperature": 0.7, "parallel_tool_calls": False}
    drive(server.url, prompts=(Prompt("a", fields=fields),))
    assert server.requests()[0]["body"].items() >= fields.items()


def test_sglang_that_does_not_tokenize_gets_only_ids_that_every_model_has(paced):
    server = paced(vocabulary=300, no_tokenizer=True)
    (figures,), (warning,) = drive(server.url)
    assert "/v1/tokenize gives no ids (HTTP 404)" in warning
    assert figures.completed == 6
    assert max(max(request["body"]["prompt"]) for request in server.requests()) < 256


def test_answers_and_their_odds_are_asked_for_whole(paced):
    server = paced()
    Driver(Client(server.url), SMALL, (), [].append).answer([Prompt("Why?")])
    asked = [each["body"] for each in server.requests() if each["body"]["prompt"] == "Why?"]
    assert [(body["stream"], "stream_options" in body) for body in asked] == [(False, False)] * 3


def test_a_question_without_an_answer_is_explained(paced):
    events, url = [], paced(fault="500", every=2).url
    Driver(Client(url), SMALL, (), events.append).answer([Prompt("Why?")])
    said = "a question went unanswered at /v1/completions: HTTP 500: the scheduler is gone"
    assert Note(said, warning=True) in events
