import pytest

from gpubench.contract.gpus import Sharing
from tests.rig import benches, records


@pytest.mark.usefixtures("nvcc")
def test_a_speed_up_carries_the_doubt_about_its_baseline(project):
    slow = benches.result(variant="slow", samples=[40, 40], baseline=True, warnings=["reads high"])
    benches.harnessed(project, slow, benches.result())
    table = project.run("bench").stdout
    assert "fast 10.0 ±0.0% [1] 4.00× [1] reads high" in " ".join(table.split())
    _, fast = benches.rows(project.json("show"))
    assert (fast["warnings"], fast["speedup_warnings"]) == ([], ["reads high"])


def test_a_stored_run_shows_a_duty_of_under_one_percent(project):
    run = records.bench(records.revision({"n=1": 10}), shared=True, sharing=Sharing(0.005, 0))
    records.store(project.root, run)
    assert "shared, paced to 0.5%" in project.run("show").stdout


def test_a_case_with_one_figure_shows_neither_a_variant_nor_a_baseline(project):
    alone = benches.result("n=2", "time", baseline=True)
    pair = benches.result(variant="slow", samples=[40, 40], baseline=True), benches.result()
    benches.harnessed(project, alone, *pair)
    rows = [line.split() for line in project.run("bench").stdout.splitlines()]
    assert ["n=2", "10.0", "±0.0%"] in rows
    assert ["n=1", "slow", "40.0", "±0.0%", "baseline"] in rows


def test_a_benchs_later_processes_are_heard_only_if_they_fail(project):
    count = f"echo >>{project.folder}/count; n=$(wc -l <{project.folder}/count)"
    benches.harnessed(project, count, "echo process $n speaks", benches.result(), "[ $n != 3 ]")
    said = project.run("bench", "--repeats", 3, expect=1).stderr
    assert [f"process {n} speaks" in said for n in (1, 2, 3)] == [True, False, True]
    logs = project.root.glob(".gpubench/runs/*/logs/*")
    assert any("process 2 speaks" in log.read_text() for log in logs)
