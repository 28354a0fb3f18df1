"""Markdown and CSV, read back by parsers."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gpubench.contract.errors import Problem
from gpubench.contract.load import Attempt
from gpubench.render import spreadsheet
from gpubench.render.markdown import markdown
from gpubench.render.parts import Fact, Heading
from gpubench.render.tables import table
from gpubench.results.record import TrialRecord, VariantRecord
from tests.rig.records import bench, revision, served, store, trial, variant

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~&#!-+=:.$@ a1", "<b>", "&lt;", "http://x", "```", "---", "1. ", "www."]
texts = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


def read_markdown(document):
    """Each run of inline text. Fails on any markup but code, bold and line breaks."""
    found = []
    for token in PARSER.parse(document):
        assert token.type not in ("html_block", "fence", "code_block", "hr")
        assert token.tag not in ("blockquote", "ol", "h1", "h2")
        if token.type == "inline":
            kinds = {child.type.split("_")[0] for child in token.children}
            assert kinds <= {"text", "code", "strong", "hardbreak"}
            found.append("".join(child.content for child in token.children))
    return found


def read_csv(project, *arguments, expect=0):
    printed = project.run(*arguments, "--format", "csv", expect=expect).stdout
    return list(csv.DictReader(io.StringIO(printed)))


@settings(max_examples=400, deadline=None, database=None, derandomize=True)
@given(texts)
def test_any_text_is_the_same_text_in_markdown(text):
    drawing = [Heading(text), f"{text}\n{text}", Fact("f", text), table([f">{text}"], [[text]])]
    plain = " ".join(text.split())
    assert read_markdown(markdown(drawing)) == [plain, plain * 2, f"f {plain}", plain, plain]


def test_markdown_mentions_nobody_and_leaves_plain_names_readable():
    text = markdown(["@team #12 $x :tada: https://a.test/b verify_attn S=1024"])
    assert text == "`@team` `#12` `$`x `:tada:` `https://a.test/b` verify_attn S=1024"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\n =1", "\uff1d1"])
def test_text_that_a_spreadsheet_would_compute_gets_an_apostrophe(text):
    assert spreadsheet.cell(text) == f"'{text.strip()}"
    assert spreadsheet.cell(("a;" + text,)).startswith("a;'")


def test_a_negative_number_stays_a_number():
    assert spreadsheet.cell(-1.5) == "-1.5"


def test_every_figure_keeps_its_warnings_in_each_format(project):
    doubted = variant("=fast", 12.3456, warnings=("the clock fell",), bytes=1e6)
    cases = {"n=1|2": [doubted, VariantRecord("wrong", "failed", "NaN at 3")], "n=2": 20}
    store(project.root, bench(revision(cases), warnings=("the service was down",)))

    first, failed, plain = read_csv(project, "show")
    assert float(first["median_us"]) == project.json("show")["tables"][0]["rows"][0]["median_us"]
    assert (first["case"], first["variant"], first["gpu"]) == ("n=1|2", "'=fast", "Card")
    assert first["warnings"] == "the clock fell | the service was down"
    assert (failed["median_us"], failed["reason"]) == ("", "NaN at 3")
    assert plain["warnings"] == "the service was down"

    lines = read_markdown(project.run("show", "--format", "markdown").stdout)
    expected = {"n=1|2", "12.3", "[1]", "[1] the clock fell", "[2] NaN at 3"}
    assert {*expected, "warning: the service was down"} <= set(lines)
    assert str(project.root) not in "".join(lines)


def test_a_long_row_stays_one_line_in_a_pipe(project):
    case = " ".join(f"axis{n}=1" for n in range(200))
    store(project.root, bench(revision({case: 10})))
    assert [row["case"] for row in read_csv(project, "show")] == [case]
    assert case in read_markdown(project.run("show", "--format", "markdown").stdout)


def test_a_comparison_keeps_its_verdicts_warnings_and_exit_status(project):
    store(project.root, bench(revision({"n=1": 10}), driver="580"))
    slower = variant("fast", 20, warnings=("the clock fell",))
    store(project.root, bench(revision({"n=1": [slower]}), driver="590"))
    command = ("compare", "last~1", "last", "--fail-slower", "3%")

    [row] = read_csv(project, *command, expect=1)
    assert (float(row["ratio"]), row["verdict"]) == (pytest.approx(2), "slower")
    assert row["notes"] == "B: the clock fell"
    assert "580 against 590" in row["warnings"]
    lines = read_markdown(project.run(*command, "--format", "markdown", expect=1).stdout)
    assert {"slower", "[1] B: the clock fell", f"warning: {row['warnings']}"} <= set(lines)
    assert "either --json" in project.json(*command, "--format", "csv", expect=2)["error"]["what"]


def test_an_ab_has_a_row_for_each_variant_and_level_and_one_for_a_crash(project):
    crashed = TrialRecord(0, True, Problem(1, "out of memory"))
    store(project.root, served({"a": trial(20), "b": trial(10, failures=1), "c": crashed}))
    rows = read_csv(project, "show")
    assert [row["variant"] + row["max_concurrency"] for row in rows] == [
        "a1",
        "a8",
        "b1",
        "b8",
        "c",
    ]
    assert float(rows[3]["output_throughput_ratio"]) == pytest.approx(2, rel=0.02)
    assert rows[3]["output_throughput_doubt"] == "requests failed"
    assert "one launch each" in rows[3]["warnings"]
    assert (rows[3]["failures"], rows[4]["problem"]) == ("3 × HTTP 500", "out of memory")


def test_the_figures_of_a_users_own_command_are_rows(project):
    trials = {
        name: TrialRecord(0, True, attempts=(Attempt("", 1, "", {"time_ms": ms}),) * 2)
        for name, ms in (("a", 4.0), ("b", 2.0))
    }
    store(project.root, served(trials, command="./measure"))
    row = read_csv(project, "show")[1]
    assert (row["figure"], row["ratio"], row["passes"]) == ("time_ms", "0.5", "2")
