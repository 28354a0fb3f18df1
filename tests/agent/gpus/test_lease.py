"""Which card a job gets, on what terms, and whom it waits for."""

import os
import re
import subprocess
import sys

import pytest

from gpubench.agent.gpus.mig import parse_instance
from gpubench.contract.gpus import Gpu
from tests.rig.benches import Gate, harnessed, read_until, report, result
from tests.rig.tools import CHECKOUT

pytestmark = pytest.mark.usefixtures("nvcc")

GIB = 1 << 30
ONCE = ("bench", "--processes", "1")


def serving(project, free_gib=10, name="sglang::scheduler_TP0", **keys):
    uuid = project.smi.add(free_mib=free_gib * 1024, **keys)
    project.smi.tenant(len(project.smi.state["cards"]) - 1, 4_000_001, 86_000, name)
    return uuid


def test_an_idle_card_is_preferred_named_by_uuid_and_not_paced(project):
    serving(project)
    idle = project.smi.add()
    harnessed(project)
    assert f"device={idle} shared= duty= reserve= mps=." in project.run(*ONCE).stderr


def test_among_shared_cards_the_least_busy_permitted_one_is_taken(project):
    uuids = [serving(project, utilization=load) for load in (0, 90, 40)]
    project.hosts(gpus=[1, 2])
    harnessed(project)
    assert f"device={uuids[2]}" in project.run(*ONCE).stderr
    assert f"device={uuids[1]}" in project.run(*ONCE, "--gpu", uuids[1]).stderr
    assert "there is no GPU 7" in project.run(*ONCE, "--gpu", "7", expect=2).stderr


def test_a_shared_card_is_paced_keeps_half_its_free_memory_and_gets_an_estimate_first(project):
    serving(project)
    harnessed(project, "echo timing", result())
    said = project.run("bench", "--processes", "2").stderr
    assert f"shared=1 duty=0.05 reserve={5 * GIB} mps=." in said
    assert "shared with sglang::scheduler_TP0: paced to 5% of its time, leaving 5.0 GiB" in said
    assert said.index("1 case in 2 processes, about 8.0 s, paced") < said.index("(1/2) passed")
    host = project.json("show")["run"]["hosts"][0]
    assert host["sharing"] == {"duty": 0.05, "reserve_bytes": 5 * GIB, "mps": False}
    assert all(process["shared"] for process in host["revisions"][0]["processes"])


def test_a_program_that_waited_in_vain_for_a_gap_spares_the_next_ones_until_gaps_come(project):
    serving(project)
    no, yes = (report({"event": "gaps", "come": come}) for come in (False, True))
    tell = f"case $GPUBENCH_PROCESS in 0|3) {no};; 2) {yes};; esac"
    harnessed(project, "echo gapless=$GPUBENCH_GAPLESS.", tell, result())
    said = project.run("bench", "--processes", "5").stderr
    logs = "".join(log.read_text() for log in sorted(project.root.glob(".gpubench/runs/*/logs/*")))
    assert re.findall(r"gapless=(1?)\.", logs) == ["", "1", "1", "", "1"]
    assert said.count("never pauses") == 1


def test_duty_and_reserve_come_from_the_host_and_the_flag_overrides_duty(project):
    serving(project)
    project.hosts(duty="20%", reserve="8GiB")
    harnessed(project)
    assert f"duty=0.2 reserve={8 * GIB}" in project.run(*ONCE).stderr
    assert "duty=0.5 " in project.run(*ONCE, "--duty", "50%").stderr


@pytest.mark.parametrize("duty", ["5", "0", "0.0000001", "fast"])
def test_a_duty_that_is_no_share_is_refused(project, duty):
    assert "--duty must be" in project.run("bench", "--duty", duty, expect=2).stderr


def test_the_reserve_counts_the_context_and_is_at_least_a_gibibyte(project):
    serving(project, free_gib=1.5)
    harnessed(project)
    said = project.run(*ONCE, expect=4).stderr
    assert "1,536 MiB free; a CUDA context takes up to 640 MiB, and 1,024 MiB must stay" in said
    assert "device=" not in said


def test_a_card_whose_tenants_a_container_hides_is_shared(project):
    project.smi.add(used_mib=70_000)
    harnessed(project)
    assert "shared=1 duty=0.05" in project.run(*ONCE).stderr


def test_exclusive_mode_refuses_a_taken_card_unless_it_is_shared_through_mps(project):
    serving(project, compute_mode="Exclusive_Process")
    harnessed(project)
    assert "GPU 0 is in exclusive mode" in project.run(*ONCE, expect=4).stderr
    uuid = serving(project, name="nvidia-cuda-mps-server", compute_mode="Exclusive_Process")
    said = project.run(*ONCE).stderr
    assert f"device={uuid}" in said
    assert "mps=1." in said


def test_the_hosts_own_visible_devices_are_respected(project):
    uuids = [project.smi.add() for _ in range(3)]
    harnessed(project)
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "2"})
    assert f"device={uuids[2]}" in project.run(*ONCE).stderr
    assert "=2 hides GPU 0" in project.run(*ONCE, "--gpu", "0", expect=2).stderr
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "-1,0"}, require_gpu=None)
    assert "hides them all" in project.run(*ONCE, expect=3).stderr


def test_numbers_in_visible_devices_are_refused_where_cuda_may_count_otherwise(project):
    slow = project.smi.add(name="NVIDIA RTX PRO 2000")
    project.smi.add()
    harnessed(project)
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "0"})
    assert "is ambiguous" in project.run(*ONCE, expect=2).stderr
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert f"device={slow}" in project.run(*ONCE).stderr


def test_mps_is_named_with_its_risk_before_anything_runs_and_a_host_can_forbid_it(project):
    serving(project, name="nvidia-cuda-mps-server")
    harnessed(project, prepare="echo preparing")
    said = project.run(*ONCE).stderr
    assert said.index("can bring down every other client") < said.index("preparing")
    project.hosts(allow_mps=False)
    said = project.run(*ONCE, expect=4).stderr
    assert "shared through MPS, and the host has `allow_mps: false`" in said
    assert "preparing" not in said


def test_a_card_split_by_mig_is_used_only_through_an_instance_that_the_host_names(project):
    project.smi.add(mig="Enabled", total_mib="[Insufficient Permissions]", instances=[9984])
    harnessed(project)
    assert "GPU 0 is split by MIG" in project.run(*ONCE, expect=3).stderr
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "MIG-0"})
    assert "device=MIG-0 " in project.run(*ONCE).stderr


def test_a_mig_instance_is_judged_by_its_own_memory_and_tenants(project):
    project.smi.add(mig="Enabled", instances=[48 * 1024, 24 * 1024 + 12])
    project.smi.tenant(0, 4_000_001, used_mib=20 * 1024, instance=0)
    harnessed(project, "sleep 1.5", result())
    project.hosts(env={"CUDA_VISIBLE_DEVICES": "MIG-1"})
    said = project.run(*ONCE).stderr
    assert "device=MIG-1 shared= " in said
    assert "arrived" not in said
    project.smi.tenant(0, 4_000_002, used_mib=16 * 1024, instance=1)
    assert f"shared=1 duty=0.05 reserve={4 * GIB} " in project.run(*ONCE).stderr


def test_a_real_report_gives_an_instances_memory():
    report = CHECKOUT.parent / "shared/data/nvidia-smi/a100-sxm4-v12.xml"
    if not report.exists():
        pytest.skip(f"{report} is missing")
    card = Gpu(0, "", "", "", free_bytes=80 * GIB)
    assert parse_instance(report.read_text(), card, "1").free_bytes == 19_955 << 20
    assert parse_instance(report.read_text(), card, "9").free_bytes is None


@pytest.mark.parametrize(
    ("cards", "shared", "reason"),
    [(1, False, "which has GPU 0"), (2, True, "a host runs one paced job at a time")],
)
def test_a_second_job_says_whom_it_waits_for_and_then_runs(project, cards, shared, reason):
    for _ in range(cards):
        serving(project) if shared else project.smi.add()
    gate = Gate(project)
    harnessed(project, gate.line, result())
    first = project.start(*ONCE, "k", env={"USER": "ada"})
    gate.wait()
    second = project.start(*ONCE)
    said = read_until(second, reason)
    assert "waiting for gpubench bench k from project (ada, pid" in said
    assert "device=" not in said
    gate.open()
    project.finish(first)
    assert "device=" in project.finish(second).stderr


def test_two_jobs_take_two_idle_cards_at_once(project):
    uuids = [project.smi.add() for _ in range(2)]
    gate = Gate(project)
    harnessed(project, gate.line, result())
    jobs = [project.start(*ONCE) for _ in uuids]
    used = {read_until(job, "device=").rpartition("device=")[2].split()[0] for job in jobs}
    assert used == set(uuids)


def test_a_lock_that_is_a_link_to_another_file_is_refused_and_the_file_is_unharmed(project):
    uuid = project.smi.add()
    harnessed(project)
    precious = project.folder / "notes"
    precious.write_text("mine")
    project.locks.mkdir()
    (project.locks / f"{uuid}.lock").hardlink_to(precious)
    assert "not a plain file" in project.run(*ONCE, expect=3).stderr
    assert precious.read_text() == "mine"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as two users")
def test_a_lock_made_by_one_user_under_a_strict_umask_keeps_out_and_then_serves_another():
    program = """if True:
        import os, shutil, tempfile
        from gpubench.agent.gpus.hostlocks import HostLocks
        top = tempfile.mkdtemp(dir="/tmp")
        os.chmod(top, 0o1777)
        locks = HostLocks({"GPUBENCH_LOCK_DIR": top + "/locks"})
        def become(uid):
            os.seteuid(0)
            os.seteuid(uid)
        os.umask(0o077)
        become(60001)
        with locks.take("card"):
            become(60002)
            print(locks.take("card"), bool(locks.take("other")))
        with locks.take("card") as lock:
            lock.sign("second")
        print(locks.path("card").read_text()[:6])
        become(0)
        shutil.rmtree(top)
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, capture_output=True)
    assert (done.stdout.split(), done.stderr) == ([b"None", b"True", b"second"], b"")
