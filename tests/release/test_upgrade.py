"""An upgrade in the middle of the work: the release itself begins, and today's code goes on."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.release import records
from tests.rig import benches
from tests.rig.host_files import install, pulled
from tests.rig.serving import SHORT, paced_recipe
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow


def assert_stored_runs_open_whole(project, release):
    """Before today's code has stored any. Returns their ids, the newest first."""
    listed = project.json("runs", env=release)["runs"]
    assert records.losses(listed, project.json("runs")["runs"]) == []
    ids = [each["id"] for each in listed]
    for run in ids:
        then, now = (project.json("show", run, env=env, expect=None) for env in (release, None))
        assert records.losses(then, now) == []
        assert run in project.run("show", run, expect=None).stdout
    assert ids[0] in Path(project.json("report", ids[0])["path"]).read_text()
    return ids


@pytest.mark.parametrize("transport", ["local", "openssh"])
def test_its_live_server_its_patch_and_its_runs_are_taken_over(make_project, transport, release):
    project = make_project(transport, new=True)
    theirs = install(project, {"engine/__init__.py": "BLOCK = 64\n"}) / "engine/__init__.py"
    mine = pulled(project) / "engine/__init__.py"
    served = paced_recipe(project, {"tpot-ms": 1})
    project.run("pull", "engine:__init__.py", env=release)
    mine.write_text("BLOCK = 128\n")
    project.run("push", mine, env=release)
    vary = ("--vary", "args.tpot-ms=1,3", "--repeats", 2, "--concurrency", 1)
    project.run("ab", "paced.yaml", *vary, *SHORT, env=release)
    old = project.json("launch", "paced.yaml", env=release)["server"]
    project.run("load", "paced", *SHORT, env=release)

    old_load, old_ab = assert_stored_runs_open_whole(project, release)
    assert "tpot-ms=3" in Path(project.json("report", old_ab)["path"]).read_text()

    project.run("clean")
    (seen,) = project.json("ps")["servers"]
    assert [seen[key] for key in ("state", "pid", "launch")] == ["ready", old["pid"], old["launch"]]
    assert project.run("logs", "paced").stdout == project.run("logs", "paced", env=release).stdout
    before = len(served())
    new_load = project.json("load", "paced", *SHORT)["run"]
    assert len(served()) > before
    assert [patch["path"] for patch in new_load["hosts"][0]["patches"]] == [str(theirs)]
    compared = project.run("compare", old_load, new_load["id"]).stdout
    assert all(text in compared for text in (old_load, new_load["id"], "TPOT p50"))

    new = project.json("launch", "paced.yaml", "--replace")["server"]
    assert (new["state"], new["launch"]) == ("ready", old["launch"] + 1)
    assert old["pid"] not in project.processes()
    assert project.json("stop", "paced")["server"]["state"] == "stopped"

    again = project.json("launch", "paced.yaml", env=release)["server"]
    assert again["pid"] in project.processes()
    assert project.json("stop", "paced")["server"]["state"] == "stopped"
    wait_until(lambda: not project.processes(), "the servers and their supervisors to end")

    project.run("push", "--revert", mine)
    assert theirs.read_text() == "BLOCK = 64\n"


def test_its_detached_work_is_collected_stopped_and_resumed(make_project, release, nvcc):
    project = make_project(new=True)
    gate = benches.Gate(project)
    benches.plain(project, gate.line)
    project.hosts(arch="sm_120")
    bench = project.json("bench", "--detach", env=release)["run"]
    gate.wait()
    assert project.json("pull")["running"] == [bench]
    gate.open()
    wait_until(lambda: project.json("pull")["runs"] == [bench], "the release's bench to end")
    assert benches.rows(project.json("show"))[0]["median_us"] == 2500

    gate = benches.Gate(project, "second")
    wait_in_b = f"[ $GPUBENCH_VARIANT = env.V=a ] || {{ {gate.line}; }}"
    benches.script(project, "measure.sh", wait_in_b, """echo '{"seconds": 2.5}'""")
    paced_recipe(project)
    vary = ("--vary", "env.V=a,b", "--repeats", 2, "--run", "./measure.sh")
    project.run("ab", "paced.yaml", *vary, "--detach", env=release)
    gate.wait()
    project.run("ab", "--stop", expect=None)
    assert [server["state"] for server in project.json("ps")["servers"]] == ["stopped"]
    gate.open()
    assert project.json("ab", "--resume")["run"]["status"] == "passed"


def outcomes(document):
    """Of each program, and of each of its variants."""
    programs = benches.processes(document)
    return {program["name"]: program["status"] for program in programs} | {
        (case["name"], variant["name"]): variant["status"]
        for program in programs
        for case in program["cases"]
        for variant in case["variants"]
    }


def test_its_tests_and_benches_in_cpp_and_python_run_unchanged(
    make_project, release, released_tree, nvcc
):
    """They have variants that pass, that are skipped, and that fail in each way it knew."""
    project = make_project(new=True)
    project.hosts(arch="sm_120")
    for name in ("cpu_bench.cu", "cpu_bench.py"):
        shutil.copy(released_tree / "tests/harness/programs" / name, project.root)
    targets = {
        "cpp": {"sources": ["cpu_bench.cu"], "test": [{"args": ["cpu"]}], "bench": [{}]},
        "python": {
            "test": [{"program": "cpu_bench.py", "args": ["cpu"]}],
            "bench": ["cpu_bench.py"],
        },
    }
    project.write("kernels/build.yaml", yaml.safe_dump({"targets": targets}))
    commands = [("test",), *(("bench", name, "--processes", 1) for name in targets)]
    then = [project.json(*command, env=release, expect=None) for command in commands]

    assert_stored_runs_open_whole(project, release)

    now = [project.json(*command, expect=None) for command in commands]
    assert list(map(outcomes, now)) == list(map(outcomes, then))
    assert list(outcomes(now[0]).values()) == ["passed", "passed"]
    for old, new in zip(then[1:], now[1:], strict=True):
        assert set(outcomes(new).values()) == {"passed", "skipped", "failed"}
        compared = project.run("compare", old["run"]["id"], new["run"]["id"], expect=None).stdout
        assert re.search(r"S=1024 +right +[\d.]+ +[\d.]+ ", compared)
