"""`gpubench report`, with its page read back by an HTML parser."""

import json
import os
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from gpubench.contract.errors import Problem
from gpubench.render.report import layout, plots
from gpubench.render.report.page import page
from gpubench.render.report.sizes import sizes
from gpubench.results.record import ProcessRecord, TrialRecord, VariantRecord
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.runs import report
from tests.rig.benches import commit, harnessed, result
from tests.rig.executables import write_script
from tests.rig.records import PEAK_BYTES_PER_S, bench, revision, served, store, trial, variant

pytestmark = pytest.mark.slow

MARKUP = "</svg></pre><script>alert(1)</script><img src=x>$\\frac{$ {{7*7}} 漢\uffff"


class Page(HTMLParser):
    """`sections` has each heading's text, and `plotted` the part of it that is inside plots."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes = source, [], []
        self.sections, self.plotted = {"": []}, {"": []}
        self._section, self._in_plot = "", False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self._in_plot |= tag == "svg"

    def handle_endtag(self, tag):
        self._in_plot &= tag != "svg"

    def handle_data(self, data):
        if text := data.strip():
            if self.tags[-1] == "h2":
                self._section, self.sections[text], self.plotted[text] = text, [], []
            (self.plotted if self._in_plot else self.sections)[self._section].append(text)


@pytest.fixture
def draw(project):
    """In this process, so that matplotlib loads once."""

    def draw(*references, diff=False, folder=project.root):
        command_line = CommandLine((), folder)
        gathered = report.gather(command_line, references or ["last"], diff, 30, pytest.fail)
        return Page(page(gathered))

    return draw


@pytest.fixture
def curves(monkeypatch):
    """The lines of each plot on log axes, as they were handed to matplotlib."""
    seen, real = [], plots.curves
    monkeypatch.setattr(
        plots, "curves", lambda lines, *rest: seen.append(lines) or real(lines, *rest)
    )
    return seen


def sweep(factor=1, **keys):
    return {f"H=8 S={n}": [variant("fast", factor * n, bytes=1e5 * n, **keys)] for n in (10, 1000)}


@pytest.mark.usefixtures("nvcc")
def test_a_bench_becomes_one_file_that_refers_to_nothing_outside(project):
    for time in (12, 10):
        harnessed(project, *(result(f"n={n}", samples=[time * n] * 3, bytes=n) for n in (1, 8)))
        commit(project.root)
        project.run("bench")
    written = project.json("report")
    assert Path(written["path"]).parent == project.root / ".gpubench/reports"
    shown = Page(Path(written["path"]).read_text())
    assert list(shown.sections)[1:] == [
        *("Time against size", "Figures", "Samples", "History", "What ran where")
    ]
    assert "+20%" in shown.plotted["History"]
    ids = [value for name, value in shown.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    links = {value for name, value in shown.attributes if name in ("href", "src")}
    assert links <= {f"#{each}" for each in ids}
    assert "url(" not in shown.source.replace("url(#", "")


def test_no_other_command_loads_the_plotting_library(project):
    store(project.root, bench(revision(sweep())))
    for command in (["--help"], ["show", "--format", "markdown"]):
        imports = project.run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "typer" in imports
        assert not any(name in imports for name in ("matplotlib", "jinja2", "numpy"))


def test_time_is_plotted_against_size_above_the_cards_limit(project, draw, curves):
    cases = sweep(warnings=("the clock fell",)) | {
        "H=8 S=100": [VariantRecord("fast", "failed", "NaN")]
    }
    store(project.root, bench(revision(cases), warnings=("the service was down",)))
    shown = draw()
    [(fast, limit)] = curves
    assert [(m.x, round(m.y / m.x), m.doubtful) for m in fast.marks] == [(10, 1, 1), (1000, 1, 1)]
    assert limit.marks[0].y == pytest.approx(1e6 / PEAK_BYTES_PER_S * 1e6)
    assert {"S", "1000", "10 µs", "1 ms"} <= set(shown.plotted["Time against size"])
    notes = {"H=8", "fast at 10, 1000: the clock fell", "fast at 100: failed: NaN"}
    assert notes <= set(shown.sections["Time against size"])
    assert "fast: the clock fell" in shown.sections["Samples"]
    assert "warning: the service was down" in shown.sections[""]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        (["b=1 S=64", "b=2 S=64", "b=1 S=512", "b=2 S=512"], {("b=1", "S"), ("b=2", "S")}),
        (["sort/8/threads:2", "sort/64/threads:2"], {("sort/…/threads:2", "size")}),
        (["copy T=F32 n=2^20", "copy T=F32 n=2^24"], {("copy T=F32", "n")}),
        (["small", "fp8", "fp16", "n=0", "n=1"], set()),
    ],
)
def test_the_size_is_found_in_the_names_of_cases(cases, expected):
    assert {sized[:2] for sized in sizes(cases).values()} == expected


def test_two_runs_and_two_revisions_of_one_run_are_compared_alike(project, draw, curves):
    store(project.root, bench(revision(sweep(2)), driver="580"))
    store(project.root, bench(revision(sweep()), driver="590"))
    two = draw("last~1", "last")
    store(project.root, bench(revision(sweep()), revision(sweep(2), label="HEAD")))
    for shown, [a, b, _] in zip((two, draw()), curves, strict=True):
        assert "2 faster, 0 slower, 0 same, 0 unsure" in shown.sections[""]
        assert "H=8 S=10" in shown.plotted["B against A"]
        assert (a.pen.stroke, a.marks[0].y / b.marks[0].y) == ("dashed", pytest.approx(2))
    assert "warning: A and B differ in driver: 580 against 590" in two.sections[""]


def test_files_of_other_tools_are_compared_without_a_project(project, draw):
    for name, time in (("a", 2), ("b", 1)):
        rows = [{"name": f"sort/{n}", "real_time": time * n, "time_unit": "us"} for n in (8, 64)]
        (project.folder / f"{name}.json").write_text(json.dumps({"benchmarks": rows}))
    shown = draw("a.json", "b.json", folder=project.folder)
    assert {"time A", "time B"} <= set(shown.sections["Time against size"])
    assert "can only be compared" in project.run("report", "../a.json", expect=2).stderr


def test_an_ab_shows_throughput_against_latency_and_why_a_variant_crashed(project, draw, curves):
    crashed = TrialRecord(0, True, Problem(1, "out of memory"), log="out/c.log")
    run = served({"a": trial(20), "b": trial(10, failures=1), "c": crashed})
    store(project.root, run, {"out/c.log": "early\n" + "loading\n" * 9000 + "CUDA OOM\n"})
    shown = draw()
    alone = curves[0][0].marks[0]
    assert (alone.x, alone.y) == pytest.approx((200e3, 50), rel=0.03)
    assert "b at 1, 8: 3 requests failed" in shown.sections["Throughput against latency"]
    assert "b at 8" in shown.plotted["Against a"]
    assert "b at 1, 8: requests failed" in shown.sections["Against a"]
    assert "a · 96 requests" in shown.plotted["Requests"]
    assert any(text.endswith("loading\nCUDA OOM") for text in shown.sections["Logs"])
    assert "early" not in shown.source


def test_a_ratio_carries_the_warnings_of_its_reference(project, draw):
    first = trial(20, [4])
    busy = first._replace(measurements=tuple(m._replace(busy=1.0) for m in first.measurements))
    store(project.root, served({"a": busy, "b": trial(10, [4])}, (4,)))
    notes = draw().sections["Against a"]
    assert any(text.startswith("b at 4: the load generator was busy") for text in notes)


def test_goodput_is_plotted_under_the_name_that_the_table_gives_it(project, draw):
    run = served({"a": trial(20), "b": trial(10)})
    workload = run.serving.workload._replace(slo={"ttft": 1e3})
    store(project.root, run._replace(serving=run.serving._replace(workload=workload)))
    assert "goodput" in draw().sections["Against a"]


def test_two_loads_share_their_plots(project, draw):
    for token_ms in (20, 10):
        store(project.root, served({"": trial(token_ms, [4])}, (4,)))
    keys = draw("last~1", "last").sections["Throughput against latency"]
    assert {"model A", "model B"} <= set(keys)


def hostile(project):
    cases = {f"{MARKUP} n={n}": [variant(MARKUP, n, warnings=(MARKUP,))] for n in (1, 2)}
    code = revision(cases, target=MARKUP, diff="u.diff")
    failed = ProcessRecord(MARKUP, MARKUP, "test", "failed", "\x1b[31m\udcff", log="logs/1.log")
    run = bench(code._replace(processes=(*code.processes, failed)), card=MARKUP)
    store(project.root, run, {"logs/1.log": MARKUP, "u.diff": f"+{MARKUP}"})


def test_names_logs_and_diffs_stay_text(project, draw):
    hostile(project)
    shown = draw(diff=True)
    assert not {"script", "img"} & set(shown.tags)
    assert MARKUP in shown.sections["Logs"]
    assert f"+{MARKUP}" in shown.sections["Changes"]
    assert any(text.startswith("</svg></pre>") for text in shown.plotted["Samples"])
    assert b"\x1b" not in shown.source.encode()


def test_a_browser_finds_the_same_elements_and_blocks_nothing(project, draw, chromium):
    hostile(project)
    shown = draw(diff=True)
    path = project.write("page.html", shown.source.encode())
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"]
    flags += [f"--user-data-dir={project.folder}/browser", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [chromium, *flags, "--dump-dom", path.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert Page(done.stdout).tags == shown.tags
    assert "CONSOLE" not in done.stderr


def test_the_diff_is_there_only_on_request_and_secrets_never(project, draw):
    crashed = TrialRecord(
        0, True, Problem(1, "crashed"), script="export X=in-the-script", log="s.log"
    )
    run = served({"a": crashed, "b": crashed})._replace(
        hosts=bench(revision({}, diff="u.diff", processes=0)).hosts,
        command=("gpubench", "ab", "--set", "args.api-key=typed-secret"),
    )
    files = {"u.diff": "+my idea\n+HF_TOKEN: written-secret\n", "s.log": "key typed-secret refused"}
    store(project.root, run, files)
    plain, asked = draw().source, draw(diff=True).source
    assert ("my idea" in plain, "my idea" in asked) == (False, True)
    assert "key ***1 refused" in plain
    everything = plain + asked + project.run("show", "--format", "markdown").stdout
    assert not any(text in everything for text in ("-secret", "in-the-script"))


def test_a_run_from_elsewhere_cannot_bring_in_a_file_outside_its_folder(project, draw):
    project.write("private", "my notes")
    failed = ProcessRecord("k/test", "k", "test", "failed", log="../../../private")
    folder = store(project.root, bench(revision({})._replace(processes=(failed,))))
    assert "my notes" not in draw(str(folder)).source


def test_plots_beyond_the_limit_are_counted_and_their_figures_stay(project, draw, monkeypatch):
    monkeypatch.setattr(layout, "MOST_PANELS", 1)
    store(project.root, bench(revision({"a": 1, "b": 2, "c": 3})))
    shown = draw()
    assert shown.tags.count("svg") == 1
    assert shown.sections["Samples"][-1].startswith("2 more plots left out")
    assert {"a", "b", "c"} <= set(shown.sections["Figures"])


def test_a_report_replaces_only_an_earlier_one_and_opens_on_request(project):
    store(project.root, bench(revision({}, processes=0)))
    project.run("report", "-o", "out/page.html")
    browser = write_script(project.folder / "browser", 'echo "$1" >opened')
    project.run("report", "-o", "out/page.html", "--open", env={"BROWSER": str(browser)})
    assert (project.root / "opened").read_text() == f"file://{project.root}/out/page.html\n"
    mine = project.write("index.html", "<p>mine")
    assert "not a report" in project.run("report", "-o", "index.html", expect=2).stderr
    assert mine.read_text() == "<p>mine"
