import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubench.agent.load.response import Broken, Completion

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


def events(*payloads, end=b"\n\n"):
    texts = (p if isinstance(p, str) else json.dumps(p, ensure_ascii=False) for p in payloads)
    return b"".join(b"data: " + text.encode() + end for text in texts)


def said(text, reason=None):
    return {"choices": [{"text": text, "finish_reason": reason}]}


def chunked(body, size):
    pieces = (body[at : at + size] for at in range(0, len(body), size))
    coded = b"".join(b"%X;note=1\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
    return HEAD + b"Transfer-Encoding: Chunked\r\n\r\n" + coded + b"0\r\n\r\n"


def read(response, size=1 << 20):
    """The completion, and whether it is whole. Time counts the pieces."""
    completion = Completion()
    for now, at in enumerate(range(0, len(response), size), 1):
        if completion.feed(response[at : at + size], now):
            return completion, True
    return completion, completion.close(len(response))


STREAM = events(
    said("grö"), said("ße\n"), said("", "length"), {"choices": [], "usage": USAGE}, "[DONE]"
)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 80), st.integers(1, 80))
def test_the_result_is_the_same_wherever_chunks_and_packets_split_it(chunk_size, packet_size):
    completion, whole = read(chunked(STREAM, chunk_size), packet_size)
    assert (whole, completion.reply.texts, completion.usage) == (True, ["grö", "ße\n"], USAGE)


@pytest.mark.parametrize(
    "response",
    [
        HEAD + b"\r\n" + STREAM,
        HEAD + b"\r\n" + STREAM.rstrip(),
        HEAD + b"Content-Length: %d\r\n\r\n" % len(STREAM) + STREAM,
        b"HTTP/1.1 100 Continue\r\n\r\n" + chunked(STREAM, 50),
        chunked(b": ping\n\nevent: message\n" + STREAM.replace(b"\n\n", b"\r\n\r\n"), 50),
        chunked(events(said("grö"), {**said("ße\n", "stop"), "usage": USAGE}), 50),
    ],
    ids=["closed", "no last newline", "length", "continue", "comments and CRLF", "no DONE"],
)
def test_every_framing_of_a_stream_is_read(response):
    completion, whole = read(response, 7)
    assert (whole, completion.reply.texts, completion.usage) == (True, ["grö", "ße\n"], USAGE)


def test_no_stream_that_is_cut_before_its_end_counts_as_whole():
    response = chunked(STREAM, 1000)
    ends = range(1, response.index(b"[DONE]") + len("[DONE"))
    assert [end for end in ends if read(response[:end])[1]] == []


def test_the_first_token_is_the_first_chunk_with_text_or_reasoning():
    deltas = [{"role": "assistant", "content": ""}, {"reasoning_content": "hm"}, {"content": "a"}]
    completion = Completion()
    completion.feed(HEAD + b"\r\n", 1)
    for now, delta in enumerate(deltas, 2):
        completion.feed(events({"choices": [{"delta": delta}]}), now)
    assert completion.times == [3, 4]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (b"SSH-2.0-OpenSSH_9.2\r\n", "not HTTP"),
        (
            b"HTTP/1.1 502 Bad\r\n\r\n<html>\n<h1>Bad gateway</h1>",
            "HTTP 502: <html><h1>Bad gateway",
        ),
        (b'HTTP/1.1 400 Bad\r\n\r\n{"error": {"message": "too long"}}', "HTTP 400: too long$"),
        (chunked(events("[DONE]"), 9), "without a token"),
        (chunked(b'error: {"message": "context full"}\n\n', 9), "in the stream: context full"),
        (chunked(events({"object": "error", "message": "no"}), 9), "in the stream: no"),
        (chunked(events({"choices": 3}), 9), "not a completion's JSON"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n-5\r\nx", "chunked coding is damaged"),
    ],
)
def test_a_failure_names_its_cause(response, cause):
    with pytest.raises(Broken, match=cause):
        read(response)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 400), st.binary(min_size=1, max_size=8))
def test_damage_anywhere_fails_the_request_and_not_the_load(at, noise):
    response = chunked(STREAM, 40)
    try:
        completion, _ = read(response[:at] + noise + response[at + 1 :], 13)
    except Broken as broken:
        assert str(broken)
    else:
        assert len(completion.reply.texts) <= 2


@pytest.mark.parametrize("blank", [said(""), {"choices": [{"delta": {"content": ""}}]}])
@pytest.mark.parametrize(("tokens", "times"), [(4, [2, 3, 4, 5]), (3, [3, 4, 5]), (2, [4, 5])])
def test_a_chunk_without_text_is_a_token_as_far_as_the_usage_says(blank, tokens, times):
    ending = {**said("", "length"), "usage": {"completion_tokens": tokens}}
    completion = Completion()
    completion.feed(HEAD + b"\r\n", 1)
    for now, event in enumerate([blank, blank, said("a"), said("b"), ending], 2):
        completion.feed(events(event), now)
    assert completion.times == times
