"""Runs as the release stored them on a laptop."""

import pytest

from tests.release import records, samples
from tests.release.samples import FORMAT_1, lay_out

pytestmark = pytest.mark.slow

SHOWN = {
    "test": "tests: 1 passed, 0 failed, 0 skipped",
    "bench": "fast 10.0 ±0.0% 2.00× 100 5%",
    "profile-kernel": "command gpubench profile k",
    "load": "2 4 0 823 103 13.6 17.8",
    "ab": "cache-type-k=f32 1,980 2.61",
    "ab-run": "env.X=2 2.00 2.000 2.000–2.000 slower",
    "profile": "76.4% 9.90 24 412 unrolled_elementwise_kernel",
}


@pytest.mark.parametrize("name", SHOWN)
def test_an_old_run_loses_nothing_and_shows_the_same_figures(project, name):
    path = FORMAT_1 / f"runs/{name}.json"
    stored = records.read(path)
    project.write(f".gpubench/runs/{stored['id']}/run.json", path.read_bytes())

    assert records.losses(stored, project.json("show")["run"]) == []
    assert SHOWN[name] in " ".join(project.run("show").stdout.split())


def test_an_old_store_is_listed_and_keeps_its_warnings_patches_and_failures(project):
    lay_out(project, "kernel-runs", "server-runs")

    listed = project.json("runs")["runs"]

    assert [(run["id"], run["kind"], run["status"]) for run in listed] == [
        (samples.KILLED, "bench", "failed"),
        (samples.KERNEL_PROFILE, "profile", "passed"),
        (samples.ARRIVAL, "bench", "passed"),
        (samples.AGAINST, "bench", "passed"),
        (samples.LULL, "bench", "passed"),
        (samples.SHARED, "bench", "passed"),
        (samples.IDLE, "bench", "passed"),
        (samples.TEST, "test", "failed"),
        (samples.AB, "ab", "failed"),
        (samples.SERVER_PROFILE, "profile", "passed"),
        (samples.LOAD, "load", "passed"),
    ]
    for run in (samples.KILLED, samples.AGAINST, samples.SHARED, samples.AB):
        stored = records.read(project.root / ".gpubench/runs" / run / "run.json")
        assert records.losses(stored, project.json("show", run)["run"]) == []
