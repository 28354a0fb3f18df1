"""Conversations, against a server that corrupts some of them as it is told to."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.rig.serving import paced_recipe

pytestmark = pytest.mark.slow

BRIEF = ("--input-len", 8, "--seed", 1)


def transcripts(result, pattern):
    files = sorted(Path(result["folder"]).rglob(pattern))
    return [json.loads(file.read_text()) for file in files]


def test_a_sound_server_gets_each_reply_back_and_no_session_is_wrong(project, paced):
    server = paced(ttft_ms=20, engine="sglang")
    result = project.json("load", server.url, "--sessions", 6, "--turns", 3, *BRIEF)
    checks = result["checks"]
    assert (checks["asked"], checks["wrong"], checks["replies"]) == (6, 0, 18)
    assert (checks["low"], checks["high"]) == (0, pytest.approx(0.525, abs=0.001))

    bodies = [request["body"] for request in server.requests()]
    loaded, alone = bodies[:18], bodies[18:]
    system, _, said, answered, *_ = last = alone[-1]["messages"]
    assert [each["role"] for each in last[1:]] == ["user", "assistant", "tool"] * 2 + ["user"]
    assert answered["tool_call_id"] == said["tool_calls"][0]["id"]
    assert json.loads(said["tool_calls"][0]["function"]["arguments"])["code"] in system["content"]
    openings = [{body["messages"][0]["content"] for body in each} for each in (loaded, alone)]
    assert (len(openings[0]), openings[0]) == (6, openings[1])
    assert ["cache_salt" in body for body in bodies] == [False] * 18 + [True] * 18
    assert not any("ignore_eos" in body for body in bodies)


def test_each_kind_of_failure_is_counted_and_its_transcript_kept(ssh_project, paced):
    server = paced(ttft_ms=100, wrong=1)
    shown = ssh_project.run("load", server.url, "--sessions", 12, *BRIEF, expect=1)
    result = ssh_project.json("show")
    kinds = {"wrong_value": 3, "foreign_value": 3, "malformed_call": 3, "loop": 3}
    kinds |= {"garbled": 0, "check": 0}
    assert (result["checks"]["kinds"], result["checks"]["replies"]) == (kinds, 48)
    assert re.search(r"12/12 +100\.0% +64\.4%–100\.0% +0/12 0\.0% +makes it worse", shown.stdout)
    assert "12 of 12 sessions went wrong under load, and 0 of 12 alone" in shown.stderr
    kept = transcripts(result, "load-1-session-*.json")
    assert [each["faults"][0]["turn"] for each in kept] == [2] * 12
    assert all(each["tools"] and each["messages"][0]["role"] == "system" for each in kept)
    (row,) = csv.DictReader(ssh_project.run("show", "--format", "csv").stdout.splitlines())
    assert (row["sessions_wrong"], row["sessions_loop"], row["alone_wrong"]) == ("12", "3", "0")


def test_a_weak_model_fails_alone_too_and_the_load_is_not_blamed(project, paced):
    result = project.json("load", paced(weak=0.5).url, "--sessions", 20, *BRIEF, expect=1)
    (found,) = result["serving"]["checks"]
    assert 0 < found["loaded"]["wrong"] == found["alone"]["wrong"] < 20
    assert found["verdict"] == "unsure"


def test_a_session_whose_request_fails_is_neither_right_nor_wrong(project, paced):
    url = paced(fault="500", every=5).url
    one_by_one = ("--sessions", 4, "--turns", 2, "--concurrency", 1, "--alone", 0)
    checks = project.json("load", url, *one_by_one, expect=1)["checks"]
    assert (checks["asked"], checks["wrong"], checks["unfinished"]) == (3, 0, 1)


def test_a_request_that_fails_only_alone_fails_the_run_with_its_cause(project, paced):
    url = paced(fault="500", every=3).url
    shown = project.run("load", url, "--sessions", 2, "--turns", 1, expect=1)
    assert "alone: 1 session left out, since a request failed: HTTP 500: the sched" in shown.stdout


def test_the_few_that_are_held_alone_are_not_the_easy_start_of_a_file(project, paced):
    expected = ["la"] * 20 + ["lo"] * 35 + [None] * 5
    project.write("t.jsonl", "\n".join(json.dumps({"prompt": "x", "expect": e}) for e in expected))
    load = ("--prompts", "t.jsonl", "--sessions", 60, "--alone", 20, "--output-len", 1, "--seed", 1)
    shown = project.run("load", paced().url, *load, expect=1).stdout
    assert re.search(r"35/60 .* unsure", shown)
    assert "no `expect` in 5 of 60 conversations, and no --check" in shown


def test_a_check_that_breaks_on_a_reply_leaves_the_times_and_the_transcripts(project, paced):
    project.write("c.py", "def f(messages): json.loads(messages[-1]['content'])")
    load = ("load", paced().url, "--check", "c.py:f", "--sessions", 2, "--turns", 1)
    result = project.json(*load, expect=2)
    assert "NameError" in result["error"]["evidence"]
    assert (result["serving"]["levels"][0]["completed"], result["serving"]["checks"]) == (2, [])
    assert len(transcripts(result, "load-1-unjudged-*.json")) == 2


def test_ab_names_the_setting_that_corrupts_and_no_other(project):
    variants = {"usual": {}, "innocent": {"env": {"X": 1}}, "guilty": {"args": {"wrong": 0.17}}}
    paced_recipe(project, {"ttft-ms": 1}, variants=variants)
    load = ("--sessions", 120, "--turns", 2, "--alone", 4, "--answers", 0, *BRIEF)
    shown = project.run("ab", "paced.yaml", *load, expect=1).stdout
    result = project.json("show")
    rows = [row for row in result["serving"]["ratios"] if row["figure"] == "wrong sessions"]
    assert [row["verdict"] for row in rows] == ["", "same", "higher"]
    assert re.search(r"^guilty +\d+/120 .* higher", shown, re.MULTILINE)
    assert len(transcripts(result, "variant-3/*/transcripts/*")) == result["checks"]["wrong"]
    page = Path(project.json("report")["path"]).read_text()
    assert re.findall("<h2>(.*)</h2>", page)[0] == "Sessions"
    assert page.count("sessions that went wrong") == 1


def test_the_users_own_conversations_are_judged_by_their_expectations_and_check(project, paced):
    def line(expect, **more):
        asks = [{"role": "user", "content": "sing", "expect": expect}] * 2
        return json.dumps({"messages": asks, "max_tokens": 2, **more})

    project.write("talk.jsonl", "\n".join([line("la"), line("lo"), line("la", most=1)]))
    project.write(
        "judge.py",
        """
        def brief(messages, line):
            print("whatever it prints is no verdict")
            assert messages[-1]["content"].count("la") <= line.get("most", 9), "s3cret is too long"
        """,
    )
    server, check = paced(api_key="s3cret"), ("--check", "judge.py:brief", "--api-key-env", "K")
    load = ("load", server.url, "--prompts", "talk.jsonl", "--sessions", 3, *check)
    result = project.json(*load, env={"K": "s3cret"}, expect=1)
    assert [each["faults"][0] for each in transcripts(result, "load-*")] == [
        {"kind": "wrong_value", "turn": 1, "detail": "'lo' is not in ' la la'"},
        {"kind": "check", "turn": 1, "detail": "*** is too long"},
    ]
    assert server.requests()[-1]["body"]["messages"] == [
        {"role": "user", "content": "sing"},
        {"role": "assistant", "content": " la la"},
        {"role": "user", "content": "sing"},
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(:", "not valid Python"),
        ("def g(messages): ...", "has no function f"),
        ("import no_such_module", "No module named 'no_such_module'"),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_request(project, paced, source, cause):
    server = paced()
    project.write("c.py", source)
    assert cause in project.run("load", server.url, "--check", "c.py:f", expect=2).stderr
    assert server.requests() == []


def test_each_round_has_new_sessions_which_all_variants_share(project):
    paced_recipe(project, {"ttft-ms": 1, "weak": 1})
    load = ("--sessions", 2, "--turns", 2, "--alone", 0, "--answers", 0, "--rounds", 2, *BRIEF)
    result = project.json("ab", "paced.yaml", "--vary", "env.X=1,2", *load, expect=1)

    def openings(variant, number):
        kept = transcripts(result, f"variant-{variant}/round-{number}/transcripts/*")
        return {each["messages"][0]["content"] for each in kept}

    assert [openings(1, number) for number in (1, 2)] == [openings(2, number) for number in (1, 2)]
    assert len(openings(1, 1) | openings(1, 2)) == 4
