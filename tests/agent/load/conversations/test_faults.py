import json
import re

import pytest

from gpubench.agent.load.conversations import check_program, faults
from gpubench.agent.load.reply import Reply
from gpubench.contract.conversations import Turn
from tests.rig.paced_server import call_delta

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"required": ["a"]}}}]
CALL, TEXT = Turn(tool="f", arguments={"a": "MINE-1"}), Turn(texts=("Paris",))
NUMBER = Turn(texts=("17",))
RIGHT = ("f", '{"a": "MINE-1"}')


def reply(text="", *calls, reason="stop", size=3):
    found = Reply()
    found.take({"delta": {"content": text}})
    for number, (name, arguments) in enumerate(calls):
        found.take({"delta": call_delta(f"call_{number}_{size}", name, "")})
        for at in range(0, len(arguments), size):
            found.take({"delta": call_delta(None, None, arguments[at : at + size])})
    found.finish_reason = reason
    return found


@pytest.mark.parametrize(
    ("turn", "said", "kind"),
    [
        (CALL, reply("Sure.", RIGHT), None),
        (CALL, reply("", ("f", '{"b": 2,\n "a":"MINE-1"}')), None),
        (CALL, reply("", ("f", '{"a": "MINE-11"}')), "wrong_value"),
        (CALL, reply("", ("f", '{"a": "THEIRS-2"}')), "foreign_value"),
        (CALL, reply("THEIRS-2?", RIGHT), "foreign_value"),
        (CALL, reply("", ("f", '{"a": "MINE-1"')), "malformed_call"),
        (CALL, reply("", ("f", '["MINE-1"]')), "malformed_call"),
        (CALL, reply("", ("f", "{}")), "malformed_call"),
        (CALL, reply("", RIGHT, ("ff", RIGHT[1])), "malformed_call"),
        (CALL, reply('<tool_call>{"name": "f", "a": "MINE-1"'), "malformed_call"),
        (CALL, reply("", *[RIGHT] * 4), "loop"),
        (CALL, reply("", ("f", '{"a": "' + "12" * 20), reason="length"), "loop"),
        (TEXT, reply("Paris. " + "I will check that again. " * 5 + "I w", reason="length"), "loop"),
        (TEXT, reply("Paris" + "!" * 300), "loop"),
        (TEXT, reply("Paris\n" + "-" * 80), None),
        (TEXT, reply("Paris, " + ", ".join(map(str, range(200))), reason="length"), None),
        (TEXT, reply("Paris, not THEIRS-2"), None),
        (TEXT, reply("THEIRS-2"), "foreign_value"),
        (TEXT, reply("Lyon"), "wrong_value"),
        (CALL, reply("In celsius.", RIGHT), None),
        (CALL, reply("", ("f", '{"a": "celsius"}')), "foreign_value"),
        (CALL, reply("", RIGHT, ("f", '{"a": "more"}')), None),
        (CALL._replace(calls="one"), reply("", RIGHT, ("f", '{"a": "more"}')), "wrong_value"),
        (CALL._replace(arguments={"a": 1}), reply("", ("f", '{"a": true}')), "wrong_value"),
        (CALL._replace(arguments={"a": 1}), reply("", ("f", '{"a": 1.0}')), None),
        (Turn(calls="some"), reply("I need no tool."), "malformed_call"),
        (Turn(), reply("<|tool_call_begin|>functions.f:0 {"), "malformed_call"),
        (Turn(), reply('<tool_call>{"name": "f'), "malformed_call"),
        (NUMBER, reply("It is 17."), None),
        (NUMBER, reply("It is 17.0°C"), None),
        (NUMBER, reply("170, 117, 17.5 or 0.17"), "wrong_value"),
        (CALL, reply("Su\ufffd\ufffdre", RIGHT), "garbled"),
        (Turn(), reply("Cut in tw\ufffd", reason="length"), None),
        (Turn(), reply("\n"), "garbled"),
        (Turn(), reply("", reason="length"), None),
    ],
)
def test_a_reply_has_the_fault_that_tells_most(turn, said, kind):
    found = faults.find(said, turn, TOOLS, "MINE-1", ["MINE-1", "THEIRS-2", "celsius"])
    assert (found or [None])[0] == kind


def test_calls_are_the_same_however_they_were_cut_and_whatever_their_ids():
    spoken = {reply("So ", RIGHT, ("g", '{"b":1}'), size=size).spoken for size in (1, 3, 5, 99)}
    assert spoken == {'So f({"a": "MINE-1"})g({"b": 1})'}


def test_calls_whose_pieces_alternate_are_told_apart_by_their_index():
    found = Reply()
    for index, name, piece in ((0, "f", "{"), (1, "g", '{"b"'), (0, "f", "}"), (1, None, ":1}")):
        call = {"index": index, "function": {"name": name, "arguments": piece}}
        found.take({"delta": {"tool_calls": [call]}})
    assert found.spoken == 'f({})g({"b": 1})'


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda text: None, ""),
        (lambda text: True, ""),
        (lambda text: False, "it returned False"),
        (lambda text: "too short", "too short"),
        (lambda text: json.loads(text), "JSONDecodeError.* at line .*json.loads.*"),
    ],
)
def test_a_users_check_fails_by_false_a_reason_or_an_exception(function, reason):
    assert re.fullmatch(reason, check_program.reason(function, ["{"]))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(messages): return 0.5", "return True, False, None or a reason"),
        ("def f(messages): json.loads(messages)", "NameError"),
        ("def f(messages): import no_such_module", "ModuleNotFoundError"),
        ("async def f(messages): ...", "a plain function"),
        ("def f(messages, *, line): ...", r"must take \(messages\)"),
    ],
)
def test_a_mistake_in_a_users_check_is_no_verdict_on_the_server(source, cause):
    exec(source, defined := {})
    with pytest.raises(SystemExit, match=cause):
        check_program.reason(defined["f"], ["a"] * check_program.arguments_of(defined["f"], "f"))


def test_a_users_check_gets_the_line_if_it_asks_for_it():
    taking_one = (lambda m: 0, lambda m, strict=False: 0, lambda m, **more: 0)
    taking_two = (lambda m, row: 0, lambda m, line=None: 0)
    counts = [check_program.arguments_of(each, "f") for each in (*taking_one, *taking_two)]
    assert counts == [1, 1, 1, 2, 2]
