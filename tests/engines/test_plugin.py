"""kernels/sglang_plugin in the real SGLang, as far as a CPU goes."""

import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gpubench.config import recipes
from tests.rig.sglang import PATIENCE_S
from tests.rig.tools import CHECKOUT

PLUGIN = "kernels/sglang_plugin"
(MUST_LOG,) = recipes.load(CHECKOUT / "recipes/kimi-k2.6-sglang.yaml", (), "verify_attn").must_log


@pytest.fixture(scope="module")
def seen(sglang, tmp_path_factory):
    out = tmp_path_factory.mktemp("steps")
    env = {"PYTHONPATH": str(CHECKOUT / PLUGIN), "GPUBENCH_OUT": str(out), "GPUBENCH_LIB": "none"}
    env = os.environ | sglang.env | env | {"TRITON_INTERPRET": "1"}
    script = Path(__file__).with_name("plugin_steps.py")
    subprocess.run([sglang.python, script], env=env, cwd=out, check=True, timeout=PATIENCE_S)
    return json.loads((out / "seen.json").read_text())


def test_a_version_that_it_does_not_know_ends_sglang(seen):
    assert "is for SGLang 0.5.11, not 1.0.1" in seen["refusals"]["1.0.1"]
    assert seen["refusals"]["0.5.11+cu130"] == ""


@pytest.mark.parametrize(
    ("step", "kernel", "said"),
    [
        ("prefill", "sglang", []),
        ("decode", "ours", [f"{MUST_LOG} decoding"]),
        ("verify", "ours", [f"{MUST_LOG} verification"]),
        ("verify again", "ours", []),
        ("cap again", "sglang", []),
    ],
)
def test_each_step_has_one_kernel_and_nothing_is_said_twice(seen, step, kernel, said):
    assert (seen["steps"][step]["calls"], seen["steps"][step]["said"]) == ([kernel], said)


@pytest.mark.parametrize(
    "step", ["cap", "size", "window", "e5m2", "scale", "padded", "deterministic"]
)
def test_what_it_cannot_serve_goes_to_sglangs_kernel_with_the_reason(seen, step):
    (line,) = seen["steps"][step]["said"]
    assert step in line.partition("because of")[2]
    assert MUST_LOG not in line
    assert seen["steps"][step]["calls"] == ["sglang"]


def test_sglang_stores_keys_without_their_scale_which_is_why_none_is_served(seen):
    assert seen["steps"]["scale"]["stored_times"] == 1


def test_its_arguments_mean_what_sglangs_do_for_both_caches(seen):
    assert all(step["calls"] == ["ours", "sglang"] for step in seen["shadow"][:6])
    assert seen["tallies"][0]["rows"] == 3 * 6 + 3 * 18
    assert 0 < seen["tallies"][0]["largest_error"] <= 2**-8  # the output's own rounding


def test_the_shadow_reports_a_wrong_kernel_and_keeps_its_output_from_the_server(seen):
    _, wrong, nan = seen["tallies"]
    assert wrong["largest_error"] > 10 * wrong["tolerance"]
    assert nan["largest_error"] == math.inf
    assert seen["shadow"][-1]["rows"] == 18  # all that the server got are finite


def test_the_shadow_reports_a_kernel_without_any_error_too(seen):
    assert "the largest error is 0 in 3 rows, within its tolerance" in seen["exact"]


def test_a_launch_fails_if_sglang_loads_it_and_never_calls_it(sglang):
    for folder in (PLUGIN, "kernels/ddtree"):
        shutil.copytree(CHECKOUT / folder, sglang.project.root / folder)
    settings = (f"plugins={PLUGIN}", f"must_log={MUST_LOG}", "env.GPUBENCH_LIB=none")
    flags = [word for setting in settings for word in ("--set", setting)]
    result = sglang.project.json("launch", "sglang", "--replace", *flags, expect=1)
    assert result["server"]["cause"] == "not-logged"
    assert result["error"]["evidence"].count("only where the attention backend is triton") == 1
    sglang.await_end()
    assert not sglang.pids("sglang::")
