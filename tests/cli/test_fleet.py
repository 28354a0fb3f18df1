import signal
import socket

import pytest

from tests.rig import benches
from tests.rig.nvidia_smi import Smi
from tests.rig.waiting import wait_until


@pytest.fixture
def fleet(ssh_project):
    """`a` over SSH and `b` on this machine, with different cards; `down` refuses connections."""
    project, hosts = ssh_project, {}
    for name, arch in (("a", "9.0"), ("b", "12.0")):
        smi = Smi(project.folder / f"smi-{name}")
        smi.add(name=f"Card {name}", compute_cap=arch)
        env = {"PATH": f"{smi.program.parent}:{project.env['PATH']}", "WHO": name}
        env["GPUBENCH_LOCK_DIR"] = str(project.folder / f"locks-{name}")
        hosts[name] = project.host(dir=str(project.folder / name), env=env)
    hosts["b"] = {key: hosts["b"][key] for key in ("dir", "env")}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hosts["down"] = project.host(port=closed.getsockname()[1])
        project.hosts(top={"default": "b", "hosts": hosts})
        yield project


def test_each_host_builds_for_its_own_card(fleet, nvcc):
    fleet.write("kernels/k/k.cpp", "int k;")
    hosts = fleet.json("build", "--host", "a,b")["hosts"]
    assert {h["host"]: h["result"]["archs"] for h in hosts} == {"a": ["sm_90"], "b": ["sm_120"]}


def test_benches_run_at_once_and_stand_side_by_side(fleet):
    meet = (
        f"touch {fleet.folder}/at-$WHO; until [ -e {fleet.folder}/at-a -a -e {fleet.folder}/at-b ]"
    )
    slow, quick = benches.result(samples=[30, 30], warnings=["doubt"]), benches.result()
    benches.harnessed(
        fleet, f"{meet}; do sleep 0.05; done", f"if [ $WHO = a ]; then {slow}; else {quick}; fi"
    )
    done = fleet.run("bench", "--host", "a,b", "--processes", "1", "--timeout", "60s")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert ["case", "variant", "a", "µs", "spread", "note", "b", "µs", "spread"] in lines
    assert ["n=1", "fast", "30.0", "±0.0%", "[1]", "10.0", "±0.0%"] in lines
    assert "[1] doubt" in done.stdout
    assert "[a] GPU 0: Card a" in done.stderr
    assert sorted(run["gpus"] for run in fleet.json("runs")["runs"]) == [["Card a"], ["Card b"]]


def test_a_failing_host_stops_no_other_and_sets_the_exit_status(fleet):
    benches.script(fleet, "test.sh", "[ $WHO = b ]")
    benches.target(fleet, test=["test.sh"])
    done = fleet.run("test", "--host", "a,b", expect=1)
    assert ["k/test", "failed", "passed"] in [line.split() for line in done.stdout.splitlines()]
    document = fleet.json("test", "--host", "down,b", expect=3)
    down, b = document["hosts"]
    assert (down["error"]["what"], down["result"]) == ("the host is unreachable", None)
    assert (b["error"], b["result"]["run"]["status"]) == (None, "passed")


def test_a_sync_of_several_leaves_the_current_host_alone(fleet):
    fleet.run("sync", "a")
    assert fleet.run("sync", "--host", "a,b").stdout.count("synced 1 file") == 2
    assert (fleet.folder / "b/hosts.yaml").exists()
    assert fleet.json("gpus")["host"] == "a"


def test_gpus_all_shows_the_fleet_and_names_who_did_not_answer(fleet):
    done = fleet.run("gpus", "--all", expect=3)
    assert [line.split(":")[0] for line in done.stdout.splitlines() if "Card" in line] == ["a", "b"]
    assert "down: the host is unreachable" in done.stderr


def test_ctrl_c_ends_the_job_on_every_host(fleet):
    benches.script(fleet, "test.sh", f"touch {fleet.folder}/at-$WHO", "sleep 600")
    benches.target(fleet, test=["test.sh"])
    process = fleet.start("test", "--host", "a,b")
    wait_until(lambda: len(list(fleet.folder.glob("at-*"))) == 2)
    process.send_signal(signal.SIGINT)
    fleet.finish(process, expect=130)
    assert not [words for words in fleet.processes().values() if "sleep" in words]
    assert [run["status"] for run in fleet.json("runs")["runs"]] == ["interrupted"] * 2


def test_an_unknown_host_or_a_command_for_one_host_is_refused_before_any_work(fleet):
    assert "no host c" in fleet.run("sync", "--host", "a,c", expect=2).stderr
    assert "acts on one host" in fleet.run("exec", "--host", "a,b", "true", expect=2).stderr
    assert fleet.sshd.connections == 0


def test_the_option_may_be_repeated_and_an_error_keeps_its_place(fleet):
    benches.script(fleet, "test.sh", "true")
    benches.target(fleet, test=[{"program": "test.sh", "each": "none*"}])
    done = fleet.json("test", "--host", "a", "--host", "b", expect=1)
    assert [each["host"] for each in done["hosts"]] == ["a", "b"]
    assert f"  at {fleet.folder}/b/" in done["error"]["evidence"]
