"""`doctor` and `gpus`, from nvidia-smi's answer to the screen."""

import os

import pytest

pytestmark = pytest.mark.slow

MIB = 1 << 20


def checks(project, expect=0):
    return {check["subject"]: check for check in project.json("doctor", expect=expect)["checks"]}


def test_gpus_shows_each_card_with_its_free_memory_and_tenants(any_project):
    any_project.smi.add()
    uuid = any_project.smi.add(utilization=97)
    any_project.smi.tenant(1, os.getpid(), used_mib=87_647, name="sglang::scheduler_TP1")
    busy = any_project.json("gpus")["gpus"][1]
    assert (busy["uuid"], busy["free_bytes"]) == (uuid, 10_240 * MIB)
    assert [tenant["pid"] for tenant in busy["tenants"]] == [os.getpid()]


def test_the_table_says_what_is_unified_unknown_or_someone_elses(project):
    project.smi.add(name="GB10", total_mib="[N/A]")
    project.smi.add(name="sliced", total_mib="[Insufficient Permissions]", mig="Enabled")
    project.smi.add(name="unlisted", used_mib=70_000)
    project.smi.add(name="foreign", sm_clock_mhz=900, reasons=0x20)
    project.smi.tenant(3, 2**22 + 1, used_mib=70_000, name="[Not Found]")
    rows = {
        line.split()[0]: line for line in project.run("gpus").stdout.splitlines() if " " in line
    }
    assert "unified memory" in rows["GB10"]
    assert "unknown" not in rows["GB10"]
    assert rows["sliced"].count("unknown") == 2
    assert "busy, owner unknown" in rows["unlisted"]
    assert "owner unknown" in rows["foreign"]
    assert "900 MHz, thermal slowdown" in rows["foreign"]


def test_a_driver_fault_is_an_error_even_where_no_gpu_is_required(project):
    project.smi.fail()
    assert "version mismatch" in project.json("gpus", expect=3)["error"]["evidence"]
    assert "rebooted" in checks(project, expect=3)["GPUs"]["fix"]


@pytest.mark.parametrize(("required", "status"), [(None, 3), (False, 0)])
def test_a_missing_gpu_is_a_problem_unless_the_host_says_otherwise(project, nvcc, required, status):
    project.hosts(require_gpu=required)
    project.run("gpus", expect=status)
    assert checks(project, status)["GPUs"]["status"] == ("problem" if status else "warning")


def test_a_sound_host_passes_every_check(remote_project, nvcc):
    remote_project.smi.add()
    found = checks(remote_project)
    assert found.keys() >= {"system", "dir", "rsync", "python", "nvcc", "compiler", "GPUs"}
    assert "for sm_120" in found["nvcc"]["finding"]
    assert not remote_project.dir.exists()


def test_doctor_reports_every_problem_at_once_each_with_a_fix(ssh_project):
    ssh_project.smi.add(compute_cap="9.0")
    ssh_project.stub("rsync", "exit 127")
    ssh_project.hosts(
        dir="~", python="~/venv/bin/python", cuda="~/none", setup="false", arch="sm_120"
    )
    problems = [check for check in checks(ssh_project, 3).values() if check["status"] == "problem"]
    subjects = {"setup", "dir", "rsync", "python", "nvcc", "GPUs"}
    assert {check["subject"] for check in problems if check["fix"]} == subjects


def test_no_architecture_is_assumed_for_cards_whose_driver_does_not_say(project, nvcc):
    project.smi.set(driver="418.87.01", cuda="10.1")
    project.smi.add()
    said = project.run("doctor", expect=3).output
    assert "driver 418" in said
    assert "sm_120" not in said
    assert "12.8" not in said
