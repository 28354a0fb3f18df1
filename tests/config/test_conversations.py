"""An expectation is either checked or refused."""

import pytest

from gpubench.config import prompt_lines

USER, RESULT = {"role": "user", "content": "hi"}, {"role": "tool", "content": "42"}
CALL = {"expect": {"name": "f"}}


def turns(*messages, most=0):
    return prompt_lines.parse({"messages": [*messages], "tools": [{"name": "f"}]}, most).turns


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([USER | {"expected": "a"}], "has `expected`"),
        ([USER, {"role": "assistant", "content": "a", "expect": "a"}], "before the reply"),
        ([USER | {"expect": {"name": "g"}}], "'g', which is not in its `tools`"),
        ([USER, RESULT | CALL, RESULT | CALL], "only one call"),
    ],
)
def test_one_that_could_never_be_checked_is_refused(messages, cause):
    with pytest.raises(ValueError, match=cause):
        turns(*messages)


def test_one_about_a_tools_result_needs_the_call_that_leads_to_it():
    expecting = RESULT | {"expect": 42}
    found = (turns(USER, expecting), turns(USER, RESULT), turns(USER, expecting, most=1))
    assert [each[0].calls for each in found] == ["some", "any", "any"]
