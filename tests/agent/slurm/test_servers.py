import json
import os
import signal
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.rig import benches, paced_server
from tests.rig.benches import Gate, read_until
from tests.rig.waiting import wait_until

LOAD = ("--concurrency", "1", "--requests", "2", "--output-len", "4", "--repeats", "1")


def recipe(project, name="toy", before="", **keys):
    """A server that says where it runs. Returns its port."""
    port = paced_server.free_port()
    project.write("server.py", Path(paced_server.__file__).read_bytes())
    command = f"""{before}
        echo "cards=$CUDA_VISIBLE_DEVICES job=$SLURM_JOB_ID."
        exec python3 server.py --port $GPUBENCH_PORT "$@"
    """
    keys = {"command": command, "port": port, "ready": {"http": "/v1/models"}, **keys}
    project.write(f"recipes/{name}.yaml", yaml.safe_dump(keys))
    return port


def only_server(project):
    (server,) = project.json("ps")["servers"]
    return server


def test_a_server_is_a_batch_job_that_ps_logs_and_stop_understand(cluster, login):
    cluster.admit(login, env={"HOME": "/nowhere", "XDG_STATE_HOME": "/nowhere"})
    recipe(login, gpus=[6, 7], slurm={"time": "5m"})
    other = cluster.occupy(1)

    job = login.json("launch", "toy")["server"]["slurm_job"]

    assert cluster.field(job, "%j %l") == "gpubench-toy 5:00"
    server = only_server(login)
    assert (server["state"], server["gpus"], server["slurm_job"]) == ("ready", [1, 2], job)
    assert f"Slurm job {job} on {server['node']}" in login.run("ps").stdout
    assert f"cards=1,2 job={job}." in login.run("logs", "toy").stdout
    assert "already running" in login.run("launch", "toy", expect=4).stderr
    assert f"stopped toy and its Slurm job {job}" in login.run("stop", "toy").stdout
    assert list(cluster.jobs()) == [other]
    assert only_server(login)["state"] == "stopped"
    assert not login.processes()


def test_ps_probes_a_server_on_its_node(login):
    recipe(login)
    login.run("launch", "toy")
    (pid,) = (pid for pid, words in login.processes().items() if "server.py" in words)

    os.kill(pid, signal.SIGSTOP)

    assert only_server(login)["state"] == "unhealthy"
    os.kill(pid, signal.SIGCONT)


def test_a_queued_server_shows_its_reason_and_can_be_stopped(cluster, login):
    recipe(login, slurm={"partition": "closed"})
    process = login.start("launch", "toy")
    read_until(process, "is queued: PartitionDown")
    os.killpg(process.pid, signal.SIGINT)
    login.finish(process, expect=130)

    server = only_server(login)
    assert server["state"] == "queued"
    assert "the partition is down" in server["detail"]
    assert "has not started yet" in login.run("forward", "toy", expect=1).stderr

    login.run("stop", "toy")
    assert not cluster.jobs()
    assert only_server(login)["state"] == "stopped"
    assert "toy is queued" in login.run("launch", "toy", "--no-wait").stdout


def test_forward_and_load_reach_a_server_inside_its_allocation(cluster, ssh_project, python39):
    project = cluster.admit(ssh_project)
    project.stub("python3", f'exec {python39} "$@"')
    recipe(project)
    server = project.json("launch", "toy")["server"]

    forward = project.start("forward", "toy", "--port", "0")
    url = next(word for word in forward.stdout.readline().split() if word.startswith("http"))
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{url}/v1/models", timeout=30
    ) as answer:
        assert json.load(answer)["data"]
    assert "gpubench" in cluster.steps()

    loaded = project.json("load", "toy", *LOAD)
    assert loaded["run"]["hosts"][0]["hostname"] == server["node"]

    project.run("stop", "toy")
    assert "toy is not running" in project.finish(forward, expect=1).stderr


def test_a_killed_load_ends_and_leaves_the_server_running(cluster, login):
    journal = login.folder / "requests"
    recipe(login, args={"tpot-ms": 1000, "journal": str(journal)})
    login.run("launch", "toy")
    process = login.start("load", "toy")
    wait_until(lambda: journal.exists() and "completions" in journal.read_text(), "a request")
    assert "gpubench" in cluster.steps()

    os.killpg(process.pid, signal.SIGKILL)

    wait_until(lambda: "gpubench" not in cluster.steps(), "its step to end")
    assert only_server(login)["state"] == "ready"


def test_a_server_that_is_cancelled_in_the_queue_is_reported_by_the_next_command(cluster, login):
    recipe(login, slurm={"partition": "closed"})
    job = login.json("launch", "toy", "--no-wait")["server"]["slurm_job"]

    cluster.run("scancel", job)

    assert f"toy was cancelled from outside gpubench (Slurm job {job})" in login.run("sync").stderr
    assert only_server(login)["state"] == "ended"


def test_a_crash_is_diagnosed_and_frees_the_gpus(cluster, login):
    recipe(login, before="echo 'torch.OutOfMemoryError: CUDA out of memory.'; exit 1")

    assert "CUDA out of memory" in login.run("launch", "toy", expect=1).stderr
    assert not cluster.jobs()


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ({"gpus": [0, 1], "slurm": {"gres": "gpu:1"}}, 2, "needs 2 GPUs, and Slurm gave it 1"),
        ({"memory": "500GiB"}, 4, "needs 500.0 GiB on GPU 0"),
        ({"requires": ["/no/model"]}, 3, "needs /no/model"),
        ({"slurm": {"gres": "gpu:9"}}, 2, "node configuration is not available"),
    ],
)
def test_what_a_server_needs_is_checked_on_its_node(cluster, login, keys, status, said):
    recipe(login, **keys)

    assert said in login.run("launch", "toy", expect=status).stderr
    assert not cluster.jobs()


def test_a_replacement_gets_the_old_ones_gpus_and_can_be_rolled_back(cluster, login):
    port = recipe(login, gpus=[0, 1, 2, 3])
    login.run("launch", "toy")
    refused = ("--set", "slurm.partition=nowhere")
    login.run("launch", "toy", "--replace", *refused, expect=2)
    assert only_server(login)["state"] == "ready"

    recipe(login, before="exit 3", gpus=[0, 1, 2, 3], port=port)
    result = login.json("launch", "toy", "--replace", "--rollback", expect=1)

    restored = result["rolled_back"]
    assert (restored["state"], restored["restores"]) == ("ready", 1)
    assert list(cluster.jobs()) == [restored["slurm_job"]]


def test_a_dry_run_asks_slurm_and_queues_nothing(cluster, login):
    recipe(login, gpus=[0, 1])

    said = login.run("launch", "toy", "--dry-run").stdout

    assert "# would ask Slurm for --partition=gpu --gres=gpu:2" in said
    assert not cluster.jobs()
    login.run("launch", "toy", "--dry-run", "--set", "slurm.partition=nowhere", expect=2)


def test_ab_runs_every_variant_in_one_allocation(cluster, login):
    seen = login.folder / "seen"
    recipe(login, before=f"echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES >>{seen}")
    other = cluster.occupy(1)

    login.run("ab", "toy", "--vary", "args.tpot-ms=1,2", "--rounds", "1", *LOAD)

    first, second = seen.read_text().splitlines()
    assert first == second
    assert first.endswith(" 1")
    wait_until(lambda: list(cluster.jobs()) == [other], "the allocation to be given back")


def test_an_ab_that_is_stopped_in_the_queue_leaves_no_job_and_no_secret(cluster, login):
    recipe(login, slurm={"partition": "closed"}, env={"TOKEN": {"from_env": "TOKEN"}})
    login.run("ab", "toy", "--vary", "args.tpot-ms=1,2", "--detach", env={"TOKEN": "hush-hush"})
    assert cluster.jobs()
    assert list(login.dir.rglob("secrets"))

    login.run("ab", "--stop")

    assert not cluster.jobs()
    assert not list(login.dir.rglob("secrets"))


def test_a_bench_and_a_server_say_that_they_hit_their_time_limit(cluster, login):
    """In one test, since the controller takes up to 30 s to notice."""
    recipe(login)
    benches.harnessed(login, (gate := Gate(login)).line)
    server = login.json("launch", "toy")["server"]["slurm_job"]
    process = login.start("bench")
    gate.wait()

    for job in cluster.jobs():
        cluster.expire(job)

    said = login.finish(process, expect=1).stderr
    assert "the job hit its time limit" in said
    assert "raise `time`" in said
    wait_until(lambda: not cluster.jobs(), "the server to end")
    assert f"toy hit its time limit (Slurm job {server})" in login.run("sync").stderr
    assert (only_server(login)["state"], only_server(login)["cause"]) == ("ended", "time-limit")
