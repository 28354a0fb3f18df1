"""The shipped recipe for prefill and decode behind SGLang's router, with a patch to one of them."""

import json
import os
import signal
from pathlib import Path

import pytest
import yaml

from tests.engines.conftest import INSTALLED
from tests.rig.project import Project
from tests.rig.serving import SHORT
from tests.rig.sglang import PATIENCE_S, Sglang
from tests.rig.tools import CHECKOUT
from tests.rig.waiting import wait_until

MARK = "a patched scheduler in process"


def on_a_cpu(project, installed):
    """The settings that give both engines what the tests' single server has."""
    Sglang(project, installed)
    single = yaml.safe_load((project.root / "recipes/sglang.yaml").read_text())
    args = {k: v for k, v in single["args"].items() if k not in ("port", "api-key")}
    engines = [f"args.{key}={value}" for key, value in (args | {"tp-size": 1}).items()]
    engines += ["gpus=[]", *(f"env.{key}={value}" for key, value in single["env"].items())]
    return [f"--set=prefill,decode.{setting}" for setting in engines]


@pytest.fixture(scope="module")
def pd(sglang, tmp_path_factory):
    installed = Path(INSTALLED)
    with Project(tmp_path_factory.mktemp("pd"), "openssh") as project:
        python, path = installed / "venv/bin/python", installed / "routing"
        project.hosts(python=str(python), env={"PYTHONPATH": str(path)})
        project.write("recipes/pd.yaml", (CHECKOUT / "recipes/pd.yaml").read_bytes())
        project.run("pull", "sglang:srt/managers/scheduler.py")
        (pulled,) = project.root.glob(".gpubench/pulled/box/sglang/**/scheduler.py")
        pulled.write_text(f"{pulled.read_text()}print({MARK!r}, os.getpid())\n")
        project.run("diff", "-o", "patches/mark.diff")
        patch = "--set=decode.patches=patches/mark.diff"
        launch = project.start("launch", "pd", "--json", *on_a_cpu(project, installed), patch)
        project.launched = json.loads(project.finish(launch, timeout_s=3 * PATIENCE_S).stdout)
        yield project


def log_of(project, member):
    (found,) = (each for each in project.launched["members"] if each["name"] == f"pd/{member}")
    return Path(found["folder"], "server.log").read_text()


def decode_scheduler(project):
    cwd = "server-pd-decode"
    (pid,) = (
        pid
        for pid, words in project.processes().items()
        if "sglang::scheduler" in words and cwd in os.readlink(f"/proc/{pid}/cwd")
    )
    return pid


def test_a_load_goes_through_the_router_to_both(pd):
    (setting,) = pd.json("load", "pd", *SHORT)["run"]["serving"]["settings"]
    (trial,) = setting["trials"]
    assert [sample["output_tokens"] for sample in trial["measurements"][0]["samples"]] == [8] * 4
    assert trial["versions"]["sglang"] == "0.5.11"
    for member in ("prefill", "decode"):
        assert '"POST /v1/completions HTTP/1.1" 200' in log_of(pd, member)
    assert [server["state"] for server in pd.json("ps")["servers"]] == ["ready"] * 4


def test_the_patch_holds_in_one_members_scheduler_alone(pd):
    assert f"{MARK} {decode_scheduler(pd)}" in log_of(pd, "decode")
    assert MARK not in log_of(pd, "prefill")


def test_a_profile_has_a_trace_of_each_engine(pd):
    result = pd.json("profile", "pd", "--output-len", 2, "--input-len", 8, "--no-stacks", expect=1)
    assert result["error"]["what"] == "the trace holds no work of a GPU"
    files = [Path(trace["file"]).name for trace in result["run"]["serving"]["traces"]]
    assert sorted(name.partition("-")[0] for name in files) == ["decode", "prefill"]


def test_the_death_of_a_scheduler_ends_the_load_and_the_group(pd):
    before = log_of(pd, "decode").count("Decode batch")
    load = pd.start("load", "pd", "--requests", 1000, "--input-len", 16, "--warmup", 0)
    wait_until(lambda: log_of(pd, "decode").count("Decode batch") > before, "a load", PATIENCE_S)
    os.kill(decode_scheduler(pd), signal.SIGKILL)
    assert "(pd/decode " in pd.finish(load, 1).stderr
    wait_until(
        lambda: not any("sglang" in w for w in pd.processes().values()), "its end", PATIENCE_S
    )
