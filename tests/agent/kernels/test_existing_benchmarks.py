import csv
import io
import json
import re

import pytest

from tests.rig.benches import rows, script, target
from tests.rig.tools import CHECKOUT

pytestmark = pytest.mark.slow

NVBENCH = CHECKOUT.parent / "shared/data/results/nvbench_ref.json"


def rate_bench(project, tiled=300):
    """Prints only rates, which wander a little from one process to the next."""
    script(
        project,
        "gemm.sh",
        f'[ "$1" = 0 ] && rate=100 || rate={tiled}',
        'for n in 128 256; do echo "size $n"',
        'echo "$((rate * n / 128)).$GPUBENCH_PROCESS GB/s"; done',
        "echo PASSED",
    )
    entry = {
        "program": "gemm.sh",
        "rows": [r"size (?P<case_n>\d+)", r"(?P<rate>\S+) GB/s"],
        "unit": "GB/s",
        "checks_itself": True,
        "pass": "PASSED",
    }
    variants = [{"variant": "naive", "args": ["0"]}, {"variant": "tiled", "args": ["1"]}]
    target(project, bench=[entry | each for each in variants])


def test_rates_alone_give_speed_ups_verdicts_csv_and_a_report(project):
    rate_bench(project)
    done = project.json("bench", "--processes", "3")
    found = [(r["case"], r["variant"], r["baseline"], r["gb_per_s"]) for r in rows(done)]
    assert found == [
        ("n=128", "naive", True, 100.1),
        ("n=128", "tiled", False, 300.1),
        ("n=256", "naive", True, 200.1),
        ("n=256", "tiled", False, 600.1),
    ]
    assert [r["speedup"] for r in rows(done)] == pytest.approx([1, 3, 1, 3], rel=0.01)
    assert {r["median_us"] for r in rows(done)} == {None}
    shown = project.run("show").stdout
    assert re.search(r"tiled +±0\.0% +3\.00× +300\b", shown)
    assert "µs" not in shown
    line = list(csv.DictReader(io.StringIO(project.run("show", "--format", "csv").stdout)))[1]
    assert (line["median_us"], line["rate"], line["rate_unit"]) == ("", "300.1", "GB/s")

    rate_bench(project, tiled=150)
    project.run("bench", "--processes", "3")
    compared = project.json("compare", "last~1", "last", "--fail-slower", "3%", expect=1)
    naive, tiled = compared["rows"][:2]
    assert (naive["verdict"], tiled["verdict"]) == ("same", "slower")
    assert (tiled["a_rate"], tiled["b_rate"], tiled["a_us"]) == (300.1, 150.1, None)
    assert tiled["low"] < tiled["ratio"] == pytest.approx(2, rel=0.01)
    assert "A GB/s" in project.run("compare", "last~1", "last").stdout

    project.run("report", "last", "--output", "page.html")
    page = (project.root / "page.html").read_text()
    assert "Rate against size" in page
    assert "150 GB/s" in page
    assert "µs" not in page


def test_a_program_that_checks_itself_runs_once_and_is_its_own_test(project):
    script(project, "bench.sh", "echo ran >>$GPUBENCH_DIR/count", "echo took 2", "cat verdict")
    entry = {"program": "bench.sh", "rows": r"took (?P<time>\S+)", "unit": "ms", "pass": "= PASS"}
    target(project, bench=[entry | {"checks_itself": True}])
    project.write("verdict", "Result = PASS\n")
    assert rows(project.json("bench"))[0]["median_us"] == 2000
    assert (project.dir / "count").read_text() == "ran\n"
    project.run("test")

    project.write("verdict", "Result = FAIL\n")
    failed = project.json("bench", expect=1)
    assert not rows(failed)
    assert "no line of its output matches `pass`" in project.run("test", expect=1).output


def test_expressions_are_tried_on_a_stored_run_or_a_file_without_a_host(project):
    script(project, "bench.sh", "echo n 1; echo took 2; echo n 2; echo took 4")
    entry = {"program": "bench.sh", "unit": "ms", "checks_itself": True}
    target(project, bench=[entry | {"rows": r"spent (?P<time>\S+)"}])
    assert "--read last" in project.run("bench", expect=1).output
    project.hosts(setup="exit 1")

    target(project, bench=[entry | {"rows": [r"took (?P<time>\S+)", r"size (?P<case>\S+)"]}])
    shown = project.run("bench", "--read", "last").stdout
    assert "these 2 make 1" in shown
    assert r"no line matches size (?P<case>\S+)" in shown

    target(project, bench=[entry | {"rows": [r"took (?P<time>\S+)", r"n (?P<case>\S+)"]}])
    project.write("old.log", b"\xef\xbb\xbfn 8\r\n\x1b[1mtook 3\x1b[0m\r\n")
    (reading,) = project.json("bench", "k", "--read", "old.log")["readings"]
    assert reading["rows"] == [{"line": 2, "case": "8", "variant": "time", "figures": {"µs": 3000}}]
    assert "is no file" in project.run("bench", "--read", "new.log", expect=2).stderr
    assert "runs nothing" in project.run("bench", "--read", "last", "--case", 8, expect=2).stderr


def test_google_benchmarks_rates_are_kept_and_its_programs_may_be_variants(project):
    for name, time in (("old", 40), ("new", 10)):
        row = {"name": "copy/8", "real_time": time, "time_unit": "us"}
        row |= {"bytes_per_second": 4e11 / time, "items_per_second": 1e8 / time}
        project.write(f"{name}.json", json.dumps({"benchmarks": [row]}))
    script(project, "bench.sh", 'cp "$1.json" "${2#*=}"')
    entry = {"program": "bench.sh", "format": "google-benchmark", "checks_itself": True}
    target(project, bench=[entry | {"variant": name, "args": [name]} for name in ("old", "new")])
    _, new = rows(project.json("bench"))
    assert (new["variant"], new["speedup"], new["gb_per_s"]) == ("new", 4, 40)
    assert new["rates"] == {"GB/s": 40, "items/s": 1e7}
    (compared,) = project.json("compare", "old.json", "new.json")["rows"]
    assert (compared["a_rate"], compared["b_rate"], compared["ratio"]) == (10, 40, 0.25)


@pytest.mark.skipif(not NVBENCH.exists(), reason="needs ../shared")
def test_nvbenchs_bandwidth_and_share_of_the_peak_are_its_own(project):
    script(project, "bench.sh", f'cp {NVBENCH} "$2"')
    target(project, bench=[{"program": "bench.sh", "format": "nvbench", "checks_itself": True}])
    first = rows(project.json("bench"))[0]
    assert first["gb_per_s"] == pytest.approx(82.7777656)
    assert first["bandwidth_share"] == pytest.approx(0.0951031)
