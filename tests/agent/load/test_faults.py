import json
import re

import pytest

from gpubench.agent.load import check_program, faults
from gpubench.agent.load.reply import Reply
from gpubench.contract.conversations import Turn
from tests.rig.paced_server import call_delta

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"required": ["a"]}}}]
CALL, TEXT = Turn(tool="f", arguments={"a": "MINE-1"}), Turn(texts=("Paris",))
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
    ],
)
def test_a_reply_has_the_fault_that_tells_most(turn, said, kind):
    assert (faults.find(said, turn, TOOLS, ["THEIRS-2"]) or [None])[0] == kind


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


def test_a_users_check_that_returns_anything_else_is_a_mistake_of_its_own():
    with pytest.raises(SystemExit, match="return True, False, None or a reason"):
        check_program.reason(lambda text: re.search("a", text), ["a"])
