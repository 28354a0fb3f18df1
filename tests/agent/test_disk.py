"""`clean`, what `doctor` says of the disk, and the agents of other versions."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from gpubench.agent.jobs.folder import JobFolder
from gpubench.contract.jobs import JobSpec
from gpubench.contract.site import Site
from tests.rig.host_files import put

pytestmark = pytest.mark.slow

MIB = 1 << 20


def listing(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".lock"}


def by_kind(holdings, field):
    return {holding["kind"]: holding[field] for holding in holdings}


@pytest.mark.parametrize("in_place", [False, True])
def test_clean_frees_what_can_be_made_again_and_nothing_else(project, nvcc, in_place):
    if in_place:
        project.hosts(dir=None)
        project.dir = project.root
    project.write("kernels/t/test.cpp", '#include <stdio.h>\nint main() { fopen("mine", "w"); }\n')
    project.write("kernels/build.yaml", "targets: {t: {sources: [kernels/t/test.cpp], test: [{}]}}")
    project.write("data.bin", os.urandom(MIB))
    project.run("test")
    state, runs = project.dir / ".gpubench", project.root / ".gpubench/runs"
    (state / "kept").mkdir()
    (state / "kept/precious").write_text("precious")
    everything, precious = listing(project.root, state), listing(runs, state / "kept")

    doctor = project.json("doctor", expect=None)
    planned = project.json("clean", "--dry-run")
    assert listing(project.root, state) == everything
    cleaned = project.json("clean")

    (disk,) = (check["finding"] for check in doctor["checks"] if check["subject"] == "disk")
    assert "workspaces 1.0" in disk
    freed = by_kind(cleaned["on_host"], "freed_bytes")
    assert min(freed["workspaces"], freed["snapshots"]) >= MIB
    assert freed["build cache"] > 0
    assert cleaned["freed_bytes"] == pytest.approx(planned["freed_bytes"], rel=0.05)
    assert listing(*(state / name for name in ("contents", "workspaces", "cache"))) == {}
    assert not (project.root / ".gpubench/sent").exists()
    assert listing(runs, state / "kept").items() > precious.items()
    before, after = (by_kind(each["on_host"], "held_bytes") for each in (planned, cleaned))
    assert after["kept files"] > before["kept files"]
    assert os.listdir(cleaned["kept"][0]["moved_to"]) == ["mine"]
    project.run("test")


def test_clean_and_doctor_give_the_size_of_kept_files_and_commands_that_empty_them(project):
    put(project.dir, {"notes": os.urandom(MIB)})
    project.write("notes", "in its way")
    project.run("sync")

    said = project.run("clean").stdout
    doctor = project.json("doctor", expect=None)

    (disk,) = (check["finding"] for check in doctor["checks"] if check["subject"] == "disk")
    assert re.search(r"kept files +1\.0 MiB", said)
    assert "kept files 1.0" in disk
    to_list, to_delete = commands = re.findall(r"them: gpubench (.*)", said)
    assert all(command in disk for command in commands)
    assert "/notes" in project.run(*shlex.split(to_list)).stdout
    project.run(*shlex.split(to_delete))
    assert "kept files" not in project.run("clean").stdout
    assert (project.dir / "notes").read_text() == "in its way"


def test_clean_does_its_local_half_without_the_host(project):
    project.run("sync")
    project.hosts(dir="~")
    assert project.json("clean", "--local", "--dry-run")["freed_bytes"] > 0
    assert project.json("clean", expect=2)["local"][0]["freed_bytes"] > 0
    assert not (project.root / ".gpubench/sent").exists()


def test_old_agents_go_unless_something_may_run_on_them(project):
    agents = project.home / ".cache/gpubench/agents"
    old, running, elsewhere, recent = (agents / (digit * 16) for digit in "abcd")
    for agent in (old, running, elsewhere, recent):
        (agent / "gpubench").mkdir(parents=True)
    (elsewhere / "used@another-machine").touch()
    for agent in (old, running):
        os.utime(agent, (1e9, 1e9))
    command = [sys.executable, "-c", "input()", running / "gpubench/agent/__main__.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as supervisor:
        project.run("sync")
        assert [agent.exists() for agent in (old, running, elsewhere, recent)] == [0, 1, 1, 1]
        project.run("clean")
        assert [agent.exists() for agent in (running, elsewhere, recent)] == [1, 1, 0]
        supervisor.communicate(b"\n")

    project.stub("squeue", "echo gpubench-bench")
    project.run("clean")
    assert running.exists()
    project.stub("squeue", "echo someone-elses")
    project.run("clean")
    assert not running.exists()
    assert len(os.listdir(agents)) == 2


def test_clean_works_after_a_power_loss_has_taken_the_journal_of_an_ab(project):
    project.run("sync")
    site = Site("box", str(project.dir))
    (job := JobFolder.of(site, "20260101-000000-abcdef")).path.mkdir(parents=True)
    job.create(JobSpec(job.path.name, "ab", site, "ab", {}, origin={}))
    job.journal.unlink()
    project.run("clean")
    assert job.path.exists()
