import json

import pytest

from gpubench.agent.load.reply import Reply
from gpubench.agent.load.response import Completion
from gpubench.contract.load import Answers, TokenOdds, Workload
from gpubench.results.answers import agreements
from gpubench.results.record import Serving, Setting, TrialRecord

SURE, TIE = {"a": -0.1, "b": -3.0}, {"x": -0.7, "y": -0.8}


def chosen(top):
    return TokenOdds(max(top, key=top.get), top) if top else TokenOdds("!", {}, nan=True)


def judged(expected, found):
    """Each answer is the top tokens at each of its steps. Returns the row for the second."""
    odds = [tuple(map(chosen, steps)) for steps in (expected, found)]
    first, second = (("".join(each.token for each in steps),) for steps in odds)
    known = {"alone": (odds[0],), "again": (odds[0],), "loaded": (odds[1],)}
    trial = TrialRecord(0, answers=Answers(first, first, second, known))
    return list(agreements(Serving("s", Workload(), (Setting("a", (trial,)),))))[1]


@pytest.mark.parametrize(
    ("found", "verdict", "shift"),
    [
        ([SURE, TIE, SURE], "same", 0),
        ([SURE, {"x": -0.8, "y": -0.7}, {"q": -5.0}], "noise", 0.2),
        ([SURE, {"x": -4.0, "y": -0.1}], "changed", 4.0),
        ([SURE, {"z": -0.1, "w": -6.0}], "changed", 6.0),
        ([{"a": -1.6, "b": -1.7}, {"x": -0.8, "y": -0.7}], "changed", 1.5),
        ([{"a": -1.6, "b": -1.7}, TIE, SURE], "changed", 1.5),
        ([SURE, None, None], "changed", 0),
        ([SURE], "differs", 0),
        ([SURE, {"z": -3.0, "w": -3.1}], "differs", 0),  # neither token is among the other's rivals
    ],
)
def test_a_divergence_is_judged_by_how_far_the_odds_moved(found, verdict, shift):
    row = judged([SURE, TIE, SURE], found)
    assert (row.verdict, row.shift) == (verdict, pytest.approx(shift))


def test_both_endpoints_odds_are_read_and_rivals_that_are_another_tokens_are_not():
    plain, chat = Reply(), Reply()
    lists = {"tokens": ["a"], "token_logprobs": [-0.1], "top_logprobs": [{**SURE, "c": None}]}
    plain.take({"text": "a", "logprobs": lists})
    top = [{"token": token, "logprob": value} for token, value in SURE.items()]
    both = [{"token": t, "logprob": p, "top_logprobs": top} for t, p in (("a", -0.1), ("b", -0.2))]
    chat.take({"delta": {"content": "ab"}, "logprobs": {"content": both}})
    assert plain.odds == [TokenOdds("a", SURE)]
    assert chat.odds == [TokenOdds("a", SURE), TokenOdds("b", {})]


@pytest.mark.parametrize(
    ("indent", "tokens", "known"), [(None, 200, 200), (1, 201, 200), (1, 202, 0)]
)
def test_a_whole_answer_gives_its_odds_unless_some_are_missing(indent, tokens, known):
    call = {"id": "0", "function": {"name": "f", "arguments": "{}"}}
    message = {
        "content": None,
        "reasoning_content": "hm",
        "tool_calls": [call, {**call, "id": "1"}],
    }
    odds = {"content": [{"token": "!", "logprob": None, "top_logprobs": []}] * 200}
    choice = {"message": message, "logprobs": odds, "finish_reason": "tool_calls"}
    body = json.dumps({"choices": [choice], "usage": {"completion_tokens": tokens}}, indent=indent)
    head, found = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n", Completion(False)
    assert found.feed((head + body).encode(), 1)
    assert (found.reply.reasoning, found.reply.spoken) == ("hm", "f({})f({})")
    assert found.odds == (chosen(None),) * known
