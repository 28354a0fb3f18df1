import os
import signal

import pytest

from gpubench.agent.environment import environment
from gpubench.contract.site import Site
from tests.rig import benches
from tests.rig.benches import Gate, read_until
from tests.rig.damage import damage
from tests.rig.slurm import NODE
from tests.rig.waiting import wait_until


def the_job(cluster):
    (job,) = wait_until(cluster.jobs, "a job to be submitted")
    return job


def test_tests_and_benches_share_one_allocation_on_the_gpu_that_slurm_gave(cluster, ssh_project):
    # Neither the login's variables, nor `setup`, nor an odd path may lead it astray.
    project, seen = ssh_project, ssh_project.folder / "seen"
    project.sshd.env |= {"SQUEUE_PARTITION": "closed", "SBATCH_ARRAY_INX": "1-2"}
    cluster.admit(project, setup="export CUDA_VISIBLE_DEVICES=0", dir="~/100%j 'mine'")
    witness = f"echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES $(hostname) >>{seen}"
    benches.script(project, "test.sh", witness)
    benches.harnessed(project, witness, benches.result(), test=["test.sh"])
    other = cluster.occupy(2)

    result = project.json("bench", "--processes", "2")

    lines = seen.read_text().splitlines()
    assert len(lines) == 3
    ((job, card, node),) = map(str.split, set(lines))
    assert card == project.smi.state["cards"][2]["uuid"]
    assert node == (NODE if cluster.apart else os.uname().nodename)
    assert result["run"]["hosts"][0]["hostname"] == node
    assert [row["variant"] for row in benches.rows(result)] == ["fast"]
    wait_until(lambda: list(cluster.jobs()) == [other], "the allocation to be given back")
    assert cluster.field(job, "%T") == "COMPLETED"


def test_without_arch_a_build_asks_the_compute_node(cluster, login):
    login.smi.update(1, compute_cap="9.0")
    benches.target(login, make="echo building for $GPUBENCH_ARCH in job $SLURM_JOB_ID.")
    cluster.occupy(1)

    assert login.json("build")["archs"] == ["sm_90"]


def test_with_arch_a_build_and_its_errors_wait_for_no_queue(cluster, project):
    cluster.admit(project, {"partition": "closed"}, arch="sm_90")
    project.smi.fail()
    benches.harnessed(project, make="true")
    assert project.json("build")["archs"] == ["sm_90"]

    benches.harnessed(project, make="echo no such intrinsic; exit 1")
    assert "no such intrinsic" in project.run("bench", expect=1).output
    assert not cluster.jobs()


def test_a_node_has_the_search_paths_with_which_the_login_node_built(tmp_path, monkeypatch):
    setup = "export PATH=/opt/bin:$PATH CPATH=/opt/include:$CPATH"
    site = Site("login", str(tmp_path), python="/venv/bin/python", setup=setup, slurm=())
    on_login_node = environment(site)
    for name in ("PATH", "CPATH"):
        monkeypatch.setenv(name, on_login_node[name])

    assert environment(site) == on_login_node


def test_a_target_that_does_not_build_keeps_no_other_from_the_queue(cluster, project):
    cluster.admit(project, arch="sm_120", require_gpu=False)
    bad, good = "{make: 'echo no such intrinsic; exit 1', test: ['true']}", "{test: ['true']}"
    project.write("kernels/build.yaml", f"targets: {{bad: {bad}, good: {good}}}")

    result = project.json("test", expect=1)

    statuses = {each["name"]: each["status"] for each in benches.processes(result)}
    assert statuses == {"bad/test": "failed", "good/test": "passed"}


def test_a_job_that_was_given_no_gpu_does_not_take_one(cluster, project):
    cluster.admit(project, require_gpu=False)
    benches.harnessed(project)

    assert "device= " in project.run("bench").output


def test_a_job_whose_id_was_damaged_is_found_again_and_not_taken_for_lost(cluster, login):
    benches.harnessed(login)
    other = cluster.occupy(4)
    run = login.json("bench", "--detach", "--processes", "1")["run"]
    for harm in ("emptied", "zeroed"):
        damage(login.dir / f".gpubench/jobs/{run}/slurm.id", harm)
        assert login.json("pull")["running"] == [run]
    cluster.run("scancel", other)
    wait_until(lambda: login.json("pull")["runs"], "the job to end")
    assert login.json("show")["run"]["status"] == "passed"


def test_a_queued_job_shows_its_reason_and_then_runs(cluster, login):
    benches.harnessed(login)
    other = cluster.occupy(4)
    process = login.start("bench", "--processes", "1")

    read_until(process, "is queued: Resources (what it asks for is in use)")
    cluster.run("scancel", other)

    assert "fast" in login.finish(process).stdout


def test_ctrl_c_cancels_a_queued_job(cluster, project):
    cluster.admit(project, {"partition": "closed"})
    benches.harnessed(project)
    process = project.start("bench")
    read_until(process, "is queued: PartitionDown")

    os.killpg(process.pid, signal.SIGINT)

    project.finish(process, expect=130)
    assert not cluster.jobs()


def test_ctrl_c_ends_a_running_job_and_keeps_what_it_measured(cluster, login):
    gate = Gate(login)
    benches.harnessed(login, f"[ $GPUBENCH_PROCESS = 0 ] || {{ {gate.line}; }}", benches.result())
    process = login.start("bench")
    gate.wait()

    os.killpg(process.pid, signal.SIGINT)

    login.finish(process, expect=130)
    wait_until(lambda: not cluster.jobs() and not login.processes(), "the job to end")
    assert "fast" in login.run("show", expect=None).stdout


@pytest.mark.parametrize("partition", ["gpu", "closed"])
def test_a_killed_client_leaves_no_job(cluster, project, partition):
    cluster.admit(project, {"partition": partition})
    benches.harnessed(project, (gate := Gate(project)).line)
    process = project.start("bench")
    the_job(cluster)
    if partition == "gpu":
        gate.wait()

    os.killpg(process.pid, signal.SIGKILL)

    wait_until(lambda: not cluster.jobs() and not project.processes(), "the job to end")


def test_a_frozen_link_leaves_no_job(cluster, ssh_project):
    link = ssh_project.sshd.behind_link()
    cluster.admit(ssh_project, {"partition": "closed"})
    benches.harnessed(ssh_project)
    process = ssh_project.start("bench")
    read_until(process, "is queued")

    link.freeze()

    ssh_project.finish(process, expect=3)
    wait_until(lambda: not cluster.jobs(), "the job to be cancelled")


def test_a_detached_job_keeps_its_code_however_long_it_is_queued(cluster, project):
    cluster.admit(project, {"partition": "closed"})
    benches.harnessed(project, benches.result(variant="submitted"))
    run = project.json("bench", "--detach", "--processes", "1")["run"]
    for edit in range(13):  # enough to evict any snapshot that is not in use
        benches.harnessed(project, benches.result(variant=f"edit{edit}"))
        project.run("sync")
    assert len(list(project.dir.glob(".gpubench/snapshots/*.json"))) < 13

    cluster.release(the_job(cluster))
    wait_until(lambda: not cluster.jobs(), "the job to end")

    project.run("pull")
    assert [row["variant"] for row in benches.rows(project.json("show", run))] == ["submitted"]


@pytest.mark.parametrize("partition", ["gpu", "closed"])
def test_a_job_that_someone_cancels_says_so(cluster, project, partition):
    cluster.admit(project, {"partition": partition})
    benches.harnessed(project, (gate := Gate(project)).line)
    process = project.start("bench")
    job = the_job(cluster)
    if partition == "gpu":
        gate.wait()

    cluster.run("scancel", job)

    said = project.finish(process, expect=1).stderr
    assert f"the job was cancelled from outside gpubench (Slurm job {job})" in said


def test_a_job_outlasts_a_controller_that_does_not_answer(cluster, login):
    down = login.folder / "down"
    refuse = "echo 'Unable to contact slurm controller' >&2; exit 1"
    login.stub("squeue", f'[ -e {down} ] && {{ echo >>{down}; {refuse}; }}; /usr/bin/squeue "$@"')
    benches.harnessed(login, (gate := Gate(login)).line, benches.result())
    process = login.start("bench", "--processes", "1")
    gate.wait()

    down.touch()
    wait_until(lambda: down.stat().st_size > 1, "Slurm to be asked twice")
    gate.open()

    assert "fast" in login.finish(process).stdout


def test_a_controller_that_is_down_is_the_hosts_fault(login):
    login.stub("sbatch", "echo 'error: Unable to contact slurm controller' >&2; exit 1")
    benches.harnessed(login)

    assert "Slurm cannot be reached" in login.run("bench", expect=3).stderr


def test_a_node_without_the_agents_python_is_reported(cluster, login):
    login.stub("sbatch", 'exec /usr/bin/sbatch "$@" --wrap="exec /no/python3"')
    benches.harnessed(login)

    said = login.run("bench", expect=3).stderr

    assert "never started on its compute node" in said
    assert "/no/python3" in said


def test_a_request_that_slurm_refuses_is_bad_input_and_leaves_nothing(cluster, project):
    cluster.admit(project, {"partition": "nowhere"})
    benches.harnessed(project)

    assert "invalid partition specified: nowhere" in project.run("bench", expect=2).stderr
    assert not list(project.dir.glob(".gpubench/jobs/*"))
    assert "Slurm chooses the GPUs" in project.run("bench", "--gpu", "0", expect=2).stderr
