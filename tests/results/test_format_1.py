"""Runs as format 1 stored them. Never write these files again: users have ones like them."""

import json
from pathlib import Path

import pytest

from gpubench.agent import codec
from gpubench.results import store

FOLDER = Path(__file__).with_name("format_1")
SHOWN = {
    "test": "tests: 1 passed, 0 failed, 0 skipped",
    "bench": "fast 10.0 ±0.0% 2.00× 100 5%",
    "profile-kernel": "command gpubench profile k",
    "load": "2 4 0 823 103 13.6 17.8",
    "ab": "cache-type-k=f32 0.2 s 1,980 2.61",
    "ab-run": "env.X=2 2.00 2.000 2.000–2.000 slower",
    "profile": "76.4% 9.90 24 412 unrolled_elementwise_kernel",
}


def holds(now, stored):
    """Whether everything that was stored is still there. Fields may have been added."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored


@pytest.mark.parametrize("name", SHOWN)
def test_an_old_run_loses_nothing_and_shows_the_same_figures(project, name):
    path = FOLDER / f"{name}.json"
    stored = json.loads(path.read_text())
    assert stored.pop("format") == 1
    assert holds(codec.encode(store.read(path)), stored)

    project.write(f".gpubench/runs/{stored['id']}/run.json", path.read_bytes())
    assert SHOWN[name] in " ".join(project.run("show").stdout.split())
