import json

import pytest

from gpubench.config import prompts
from gpubench.contract.conversations import Turn
from gpubench.contract.errors import BadInput
from gpubench.contract.load import Prompt

CLEAN = (
    '{"prompt": "Größe?\\n\u2028", "output_len": 64, "id": 1}\n'
    '"a bare string"\n'
    '{"messages": [{"role": "user", "content": "hi"}], "prompt": null}\n'
)
EXPECTED = (
    Prompt("Größe?\n\u2028", output_len=64),
    Prompt("a bare string"),
    Prompt(messages=({"role": "user", "content": "hi"},)),
)


def read(tmp_path, content, most=100):
    (tmp_path / "p.jsonl").write_bytes(content.encode() if isinstance(content, str) else content)
    return prompts.read(tmp_path / "p.jsonl", most)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\n\ufeff"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("64", "64.0"),
        CLEAN.replace("null", 'NaN, "temperature": NaN'),
        CLEAN.replace('"output_len": 64', '"max_tokens": "64"'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_only_as_many_lines_are_read_as_the_load_needs(tmp_path):
    assert read(tmp_path, CLEAN + "not JSON", most=3) == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Why is the sky blue?", "not one JSON value"),
        ('{"question": "why"}', "`prompt` or `messages`, and this has 'question'"),
        ('{"prompt": ""}', "not empty"),
        ('{"prompt": 7}', "must be a string"),
        ('{"messages": ["hi"]}', "`role` and `content`"),
        ('{"prompt": "a", "output_len": 0}', "above 0, not 0"),
        ('{"prompt": "a", "output_len": 1.5}', "whole number"),
        ('{"prompt": null, "id": 1}', "and this has 'id'$"),
        ("7", "an object or a string"),
        ("[", "an array, not JSON Lines"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        read(tmp_path, f'"fine"\n\n{line}\n')
    assert raised.value.problem.where.endswith("p.jsonl:3")


@pytest.mark.parametrize(
    ("content", "cause"), [(" \n", "no prompt"), ('"Größe"'.encode("cp1252"), "not UTF-8")]
)
def test_a_file_without_readable_prompts_is_refused(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, content)


TOOL = {"type": "function", "function": {"name": "f", "parameters": {}}}
USER, SYSTEM = {"role": "user", "content": "hi"}, {"role": "system", "content": "be brief"}
SHAREGPT = [
    {"id": "a", "conversations": []},
    {
        "id": "b",
        "conversations": [
            {"from": "system", "value": "be brief"},
            {"from": "gpt", "value": "…as I was saying"},
            {"from": "human", "value": "hi"},
            {"from": "gpt", "value": "hello"},
            {"from": "human", "value": "bye"},
        ],
    },
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(SHAREGPT),
        "\r\n" + json.dumps(SHAREGPT, indent=2),
        json.dumps(SHAREGPT).encode("utf-16"),
        "\n".join(map(json.dumps, SHAREGPT)),
    ],
)
def test_sharegpt_gives_its_first_questions_or_whole_conversations(tmp_path, content):
    assert read(tmp_path, content) == (Prompt(messages=(SYSTEM, USER)),)
    (talk,) = prompts.read(tmp_path / "p.jsonl", 9, most_turns=0)
    assert talk.turns == (Turn((SYSTEM, USER)), Turn(({"role": "user", "content": "bye"},)))


def test_only_the_start_of_a_large_array_is_read(tmp_path):
    assert read(tmp_path, '["a", "b", oops', most=2) == (Prompt("a"), Prompt("b"))


@pytest.mark.parametrize(
    ("content", "cause", "where"),
    [
        ('["a", {"prompt": 7}]', "must be a string", "item 2"),
        ('["a", "b", {"pro', "cut short", "item 3"),
        ('["a"]\n["b"]', "more after the array", "p.jsonl"),
        ('[{"conversations": [{"from": "cat", "value": "a"}]}]', "not 'cat'", "item 1"),
    ],
)
def test_a_bad_array_is_refused_with_the_place(tmp_path, content, cause, where):
    with pytest.raises(BadInput, match=cause) as raised:
        read(tmp_path, content)
    assert raised.value.problem.where.endswith(where)


def test_a_batchs_whole_request_is_kept_but_for_what_the_load_decides(tmp_path):
    body = {"model": "gpt", "messages": [USER], "max_tokens": 5, "n": 2, "store": False}
    line = {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": body}
    assert read(tmp_path, json.dumps(line)) == (
        Prompt("", (USER,), 5, {"store": False}, line={"model": "gpt", "n": 2}),
    )


def test_a_lines_request_fields_are_kept_and_its_other_keys_set_aside(tmp_path):
    fields = {"tool_choice": "required", "temperature": 0.7, "chat_template_kwargs": {"a": False}}
    line = {"messages": [USER], **fields, "topic": "x", "extra_body": {"own": 1}}
    for tools in ([TOOL], json.dumps([TOOL["function"]])):
        (prompt,) = read(tmp_path, json.dumps({**line, "tools": tools}))
        assert (prompt.fields, prompt.line) == (
            {**fields, "tools": [TOOL], "own": 1},
            {"topic": "x"},
        )


def test_a_recorded_conversation_keeps_its_results_and_loses_its_replies(tmp_path):
    call = {"name": "f", "arguments": {"a": 1}}
    messages = [
        {**USER, "expect": call},
        {"role": "assistant", "tool_calls": []},
        {"role": "tool", "tool_call_id": "old", "content": "42", "expect": 42},
        {"role": "assistant", "content": "It is 42."},
        USER,
        USER,
    ]
    read(tmp_path, json.dumps({"messages": messages, "tools": [{"name": "f"}]}))
    (talk,) = prompts.read(tmp_path / "p.jsonl", 9, most_turns=3)
    assert talk.turns == (
        Turn((USER,), tool="f", arguments={"a": 1}, calls="some"),
        Turn(results=("42",), texts=("42",)),
        Turn((USER,)),
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"messages": [USER, {**USER, "role": "User"}]}, "not 'User'"),
        ({"messages": [SYSTEM]}, "needs a message of the user"),
        ({"messages": [{**USER, "expect": {"tool": "f"}}]}, "`expect` must be"),
        ({"messages": [USER], "expect": "a"}, "belongs in the message"),
        ({"messages": [USER], "tools": [{"function": {}}]}, "`tools` must be"),
    ],
)
def test_a_conversation_that_would_be_misread_is_refused(tmp_path, line, cause):
    (tmp_path / "c").write_text(json.dumps(line))
    with pytest.raises(BadInput, match=cause):
        prompts.read(tmp_path / "c", 9, most_turns=0)


def test_a_number_in_quotes_is_sent_as_a_number(tmp_path):
    (prompt,) = read(tmp_path, '{"prompt": "a", "temperature": "0.5", "top_k": " 40"}')
    assert prompt.fields == {"temperature": 0.5, "top_k": 40}


@pytest.mark.parametrize("value", ['"n/a"', '"0,5"', "Infinity", "true"])
def test_a_temperature_that_is_no_number_is_refused(tmp_path, value):
    with pytest.raises(BadInput, match="`temperature` must be a number"):
        read(tmp_path, f'{{"prompt": "a", "temperature": {value}}}')
