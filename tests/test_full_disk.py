"""A full disk, on either side, gives a clear error and loses nothing."""

import json
from contextlib import ExitStack

import pytest

from tests.rig import benches
from tests.rig.disk import Disk
from tests.rig.project import Project
from tests.rig.waiting import matches, wait_until
from tests.rig.workloads import COMMANDS, Workloads

KIB = 1 << 10


@pytest.fixture
def rig(tmp_path):
    """A project over SSH, and its two disks by side."""
    with ExitStack() as held:
        host = held.enter_context(Disk(tmp_path / "box/home"))
        project = held.enter_context(Project(tmp_path, "openssh"))
        laptop = held.enter_context(Disk(project.root))
        project.hosts(arch="sm_120")
        yield project, {"host": host, "laptop": laptop}


def assert_clear(result, side):
    """It says that space is short, and on which side."""
    error = json.loads(result.stdout)["error"]
    assert result.returncode == 3, error
    assert "space" in error["fix"] or "disk" in error["fix"], error
    assert error["where"].startswith("box" if side == "host" else "/"), error


# Each amount of space lets the command get a step further.
@pytest.mark.parametrize(
    ("side", "command", "spaces_kib"),
    [
        ("host", "sync", (0, 500, 500, 3000, 3000)),
        ("host", "build", (0, 32, 64, 300)),
        ("host", "bench", (0, 12, 20)),
        ("host", "launch", (0, 20, 36)),
        ("laptop", "sync", (0, 8)),
        ("laptop", "build", (0,)),
        ("laptop", "bench", (0, 16)),
        ("laptop", "launch", (0,)),
        ("laptop", "pull", (0, 5000)),
    ],
)
def test_a_command_says_that_the_disk_is_full_and_succeeds_once_it_is_not(
    rig, nvcc, side, command, spaces_kib
):
    project, disks = rig
    work = Workloads(project)
    work.run("bench" if command in ("build", "bench") else "sync")
    earlier, failures = work.store.ids(), 0
    for space in spaces_kib:
        work.edit(command)
        disks[side].fill(leaving=space * KIB)
        result = project.run(*COMMANDS[command], "--json", expect=None)
        disks[side].free()
        if result.returncode:
            assert_clear(result, side)
            failures += 1
        else:
            work.check(command, json.loads(result.stdout))
    assert failures
    work.run(command)
    if command == "launch":
        work.succeed("stop", "app")
    work.succeed("pull")
    work.check_runs()
    work.check_foreign_files()
    assert set(earlier) <= set(work.store.ids())


def test_a_pull_needs_no_space_on_the_host(rig):
    project, disks = rig
    work = Workloads(project)
    work.run("sync")
    work.edit("pull")
    disks["host"].fill()
    work.run("pull")


def test_a_pull_that_does_not_fit_leaves_the_earlier_copy(rig):
    project, disks = rig
    work = Workloads(project)
    work.edit("pull")
    work.run("pull")
    copy = project.root / "fetched/results/0.bin"
    earlier = copy.read_bytes()
    work.edit("pull")
    disks["laptop"].fill(leaving=1000 * KIB)
    project.run(*COMMANDS["pull"], expect=3)
    assert copy.read_bytes() == earlier


def bench_until_gate(project, *afterwards):
    gate = benches.Gate(project)
    benches.plain(project)
    benches.script(project, "bench.sh", "echo took 2.5", gate.line, *afterwards)
    client = project.start("bench", "--json", "--processes", "1")
    gate.wait()
    return client, gate


def test_a_run_that_cannot_be_stored_waits_on_the_host(rig):
    project, disks = rig
    client, gate = bench_until_gate(project)
    wait_until(lambda: any(log.stat().st_size for log in matches(project.root, "**/*bench*.log")))
    disks["laptop"].fill()
    gate.open()
    result = project.finish(client, expect=3)
    assert_clear(result, "laptop")
    assert "gpubench pull" in result.stderr
    assert_clear(project.run("pull", "--json", expect=3), "laptop")
    disks["laptop"].free()
    assert project.json("runs")["runs"] == []
    project.run("pull")
    shown = project.json("show")
    assert (shown["run"]["status"], benches.rows(shown)[0]["median_us"]) == ("passed", 2500)


def test_a_bench_whose_output_fills_the_host_is_ended_and_can_be_pulled(rig):
    project, disks = rig
    client, gate = bench_until_gate(project, "yes")
    disks["host"].fill(leaving=100 * KIB)
    gate.open()
    assert_clear(project.finish(client, expect=3), "host")
    wait_until(lambda: not project.processes(), "the job to end")
    disks["host"].free()
    project.run("pull")
    shown = project.json("show", expect=None)
    assert shown["run"]["status"] == "failed"
    assert "took 2.5" in next(project.root.rglob("*bench*.log")).read_text()


def test_a_sync_that_cannot_fit_is_refused_before_it_fills_the_host(rig):
    project, disks = rig
    project.run("sync")
    project.write("weights.bin", bytes(8 << 20))
    disks["host"].fill(leaving=4 << 20)
    assert "no space for the 8.0 MiB" in project.run("sync", expect=3).stderr


def test_a_disk_that_fills_during_rsync_is_named(rig):
    project, disks = rig
    project.run("sync")
    for number in range(1000):  # each takes a whole block, which their sizes do not show
        project.write(f"data/{number}", f"{number:0500}")
    disks["host"].fill(leaving=1500 * KIB)
    result = project.run("sync", "--json", expect=3)
    assert_clear(result, "host")
    assert "rsync" in result.stderr


def test_the_agent_survives_a_disk_that_fills_while_it_caches_its_bytecode(rig):
    project, disks = rig
    project.run("sync")
    (bytecode,) = project.home.glob(".cache/**/contract/__pycache__/codec.*.pyc")
    assert bytecode.stat().st_size > 4 * KIB
    bytecode.unlink()
    disks["host"].fill(leaving=4 * KIB)
    project.run("sync", expect=None)
    disks["host"].free()
    project.run("sync")


def test_an_agent_that_cannot_be_installed_asks_for_space(rig):
    project, disks = rig
    disks["host"].fill(leaving=100 * KIB)
    assert_clear(project.run("sync", "--json", expect=3), "host")
    disks["host"].free()
    project.run("sync")
