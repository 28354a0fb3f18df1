"""The paced server has the engines' profiler endpoints, and writes a real trace from a GPU."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpubench.agent.load.traces.profiler_guard import ProfilerSwitch
from gpubench.agent.network import probe
from tests.rig.benches import read_until
from tests.rig.serving import TRACE, paced_recipe
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow


def paths(requests):
    return [request["path"].rpartition("/")[2] for request in requests]


def test_an_sglang_service_is_traced_only_with_force_and_its_ranks_are_summed(ssh_project, paced):
    server = paced(trace=TRACE)
    ssh_project.hosts(service={"url": server.url, "engine": "sglang"})
    ssh_project.run("profile", "service", expect=4)
    assert server.requests() == []

    output = ssh_project.run("profile", "service", "--force").stdout
    assert paths(server.requests())[-7:] == [
        "completions",
        "start_profile",
        *["completions"] * 4,
        "stop_profile",
    ]
    assert re.search(r"76\.4% +9\.90 +24 +412 +unrolled_elementwise_kernel<direct_copy", output)
    assert re.search(r"#1 +record.py:27 somewhere in step .*\n +aten::to > aten::copy_", output)
    assert re.search(r"CUDA graphs hide .* 6\d% .*\n.*--set args.disable-cuda-graph=true", output)
    shown = ssh_project.json("show")
    pulled = [Path(shown["folder"], trace["file"]) for trace in shown["run"]["serving"]["traces"]]
    assert [path.read_bytes() for path in pulled] == [TRACE.read_bytes()] * 2
    assert list(ssh_project.dir.rglob("*.trace.json.gz")) == []


def test_a_trace_that_could_not_be_fetched_stays_on_the_host(ssh_project, paced):
    ssh_project.sshd.drop_privileges()
    server = paced(trace=TRACE, trace_mode=0o200)
    ssh_project.hosts(service={"url": server.url, "engine": "sglang"})
    assert "not stored with the run" in ssh_project.run("profile", "service", "--force").stderr
    assert len(list(ssh_project.dir.rglob("*.trace.json.gz"))) == 2


def test_a_kernels_line_is_found_in_the_servers_own_files_and_pull_takes_it(project):
    paced_recipe(
        project, {"trace": str(TRACE)}, engine="sglang", env={"PYTHONPATH": str(TRACE.parent)}
    )
    recipe = project.root / "paced.yaml"
    recipe.write_text(recipe.read_text().replace("-IS", "-S"))
    project.run("launch", "paced.yaml")
    origin = project.json("profile", "paced")["serving"]["kernels"][0]["origins"][1]
    assert origin["code"] == "keys = cache.to(torch.bfloat16)"
    project.run("pull", origin["source"], "--to", "here")
    assert origin["code"] in (project.root / "here/record.py").read_text()
    copies = re.search(r"patches included, in (.*)", project.run("show").stdout)[1]
    assert origin["code"] in next(Path(copies).rglob("record.py")).read_text()


def test_vllms_folder_comes_from_its_recipe_and_older_traces_there_are_left_alone(project):
    folder = project.folder / "traces"
    config = json.dumps({"profiler": "torch", "torch_profiler_dir": str(folder)})
    paced_recipe(project, {"trace": str(TRACE), "profiler-config": config}, engine="vllm")
    folder.mkdir()
    (folder / "old.pt.trace.json.gz").write_text("from another day")
    project.run("launch", "paced.yaml")
    assert len(project.json("profile", "paced")["run"]["serving"]["traces"]) == 2
    assert len(list(folder.iterdir())) == 3


def test_vllms_relative_folder_starts_where_the_server_works(project):
    config = json.dumps({"profiler": "torch", "torch_profiler_dir": "./traces"})
    paced_recipe(project, {"trace": str(TRACE), "profiler-config": config}, engine="vllm")
    project.run("launch", "paced.yaml")
    assert len(project.json("profile", "paced")["run"]["serving"]["traces"]) == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a server as another user")
def test_another_users_sglang_gets_a_folder_that_it_can_write_or_a_refusal(project, paced):
    server = paced(trace=TRACE, user=65534)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    profile = ("profile", "service", "--force")
    refused = project.run(*profile, "--trace-dir", project.folder / "traces", expect=4)
    assert "it runs as user 65534" in refused.stderr
    assert server.requests() == []

    assert len(project.json(*profile)["run"]["serving"]["traces"]) == 2
    (start,) = (each for each in server.requests() if each["path"] == "/start_profile")
    assert not Path(start["body"]["output_dir"]).exists()
    assert server.process.poll() is None


def test_a_profile_that_is_running_is_neither_joined_nor_stopped(project, paced):
    server = paced(trace=TRACE)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    probe.request(f"{server.url}/start_profile", json.dumps({"output_dir": str(project.folder)}))
    assert "another profile may be" in project.run("profile", "service", "--force", expect=1).stderr
    assert "stop_profile" not in paths(server.requests())


def test_a_link_that_leads_nowhere_is_no_folder_for_a_trace(project, paced):
    server, link = paced(trace=TRACE), project.folder / "traces"
    link.symlink_to("unmounted/scratch")
    project.hosts(service={"url": server.url, "engine": "sglang"})
    for folder in (link, link / "today"):
        refused = project.run("profile", "service", "--force", "--trace-dir", folder, expect=4)
        assert "would die of that" in refused.stderr
    assert server.requests() == []


def test_two_profiles_of_one_server_take_turns(project, paced):
    server = paced(trace=TRACE, tpot_ms=60)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    first = project.start("profile", "service", "--force", "--output-len", 100_000)
    read_until(first, "while it writes the trace")
    second = project.start("profile", "service", "--force", "--output-len", 2)
    read_until(second, "which has the server's profiler")
    first.send_signal(signal.SIGINT)
    project.finish(first, expect=130)
    project.finish(second)


def test_a_killed_jobs_profile_that_never_began_is_called_off(paced):
    server = paced(trace=TRACE)
    urls = (f"{server.url}/start_profile", f"{server.url}/stop_profile")
    switch = ProfilerSwitch(*urls, "", {"output_dir": "unused", "start_step": 1})
    assert switch.turn_on().ok
    guard = f"from {ProfilerSwitch.__module__} import stand_by; stand_by()"
    job, its_end = socket.socketpair()
    with job, its_end:
        job.sendall(json.dumps(switch).encode() + b"\n")
        job.shutdown(socket.SHUT_WR)
        subprocess.run([sys.executable, "-c", guard], stdin=its_end, check=True)
    assert server.requests()[-1]["body"]["start_step"] > 1e18


def test_a_profile_that_never_began_is_called_off(project, paced):
    server = paced(trace=TRACE, fault="500")
    project.hosts(service={"url": server.url, "engine": "sglang"})
    project.run("profile", "service", "--force", expect=1)
    assert paths(server.requests()) == ["start_profile", "stop_profile", "start_profile"]
    assert server.requests()[-1]["body"]["start_step"] > 1e18


def test_an_sglang_whose_profiler_would_end_it_is_not_asked(project):
    requests = paced_recipe(project, engine="sglang", env={"SGLANG_PROFILE_V2": "1"})
    project.run("launch", "paced.yaml")
    assert "SGLANG_PROFILE_V2" in project.run("profile", "paced", expect=4).stderr
    assert requests() == []


def test_a_server_whose_environment_cannot_be_read_is_traced_with_a_warning(project):
    paced_recipe(project, {"trace": str(TRACE)}, engine="sglang")
    recipe = yaml.safe_load((project.root / "paced.yaml").read_text())
    recipe["command"] = ["env", "-i", *recipe["command"]]
    project.write("paced.yaml", yaml.safe_dump(recipe))
    project.run("launch", "paced.yaml")
    assert "if it runs with SGLANG_PROFILE_V2" in project.run("profile", "paced").output


def test_ctrl_c_turns_the_profiler_off(project, paced):
    server = paced(trace=TRACE, tpot_ms=60)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    process = project.start("profile", "service", "--force", "--stacks")
    wait_until(lambda: "/start_profile" in server.journal.read_text(), "the profiler's start")
    process.send_signal(signal.SIGINT)
    project.finish(process, expect=130)
    assert "stop_profile" in paths(server.requests())
    (start,) = (each for each in server.requests() if each["path"] == "/start_profile")
    assert start["body"]["with_stack"] is True


def test_the_profiler_is_turned_off_even_if_the_job_is_killed(project, paced):
    def journals():
        return project.dir.glob(".gpubench/jobs/*/journal.jsonl")

    server = paced(trace=TRACE, tpot_ms=60)
    project.hosts(service={"url": server.url, "engine": "sglang"})
    process = project.start("profile", "service", "--force", "--output-len", 50)
    wait_until(lambda: "recording" in "".join(map(Path.read_text, journals())), "the recording")
    (guard,) = (pid for pid, words in project.processes().items() if "profiler_guard" in words)
    os.kill(int(Path(f"/proc/{guard}/stat").read_text().split()[3]), signal.SIGKILL)
    wait_until(lambda: "stop_profile" in paths(server.requests()), "the profiler's stop")
    project.finish(process, expect=3)
    (start,) = (each for each in server.requests() if each["path"] == "/start_profile")
    assert start["body"]["with_stack"] is False


def test_a_server_that_cannot_be_traced_says_why(project, paced):
    url = paced().url
    for engine, status, cause in (
        ("llama.cpp", 2, "llama.cpp has no profiler"),
        ("vllm", 2, "--trace-dir"),
        ("sglang", 1, "did not start its profiler: HTTP 404"),
    ):
        project.hosts(service={"url": url, "engine": engine})
        assert cause in project.run("profile", "service", "--force", expect=status).stderr
