"""The helper that keeps CUDA's driver set up. Its libcuda notes who calls cuInit, and for what."""

import json
import os
import signal

import pytest

from tests.rig.benches import Gate, harnessed, processes, result
from tests.rig.executables import write_library
from tests.rig.stubborn import PRINT_SUPERVISOR
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc")

LIBCUDA = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int cuInit(unsigned flags) {
  FILE* calls = fopen(getenv("CALLS"), "a");
  fprintf(calls, "%d %s\n", getpid(), getenv("CUDA_VISIBLE_DEVICES"));
  fclose(calls);
  while (getenv("HANG")) pause();
  return 0;
}
"""


def stub_driver(project, **env):
    calls = project.folder / "calls"
    calls.touch()
    write_library(project.folder / "libcuda.so.1", LIBCUDA)
    project.hosts(env={"LD_LIBRARY_PATH": str(project.folder), "CALLS": str(calls), **env})
    return calls


@pytest.mark.parametrize("env", [{}, {"HANG": "1"}], ids=["answering", "hanging"])
def test_one_helper_holds_the_jobs_card_through_all_its_programs_and_no_longer(project, env):
    project.smi.add()
    calls = stub_driver(project, **env)
    is_held = f"until read pid card <{calls}; do sleep 0.05; done; grep -q . /proc/$pid/cmdline"
    harnessed(project, f"{is_held} && [ $card = $CUDA_VISIBLE_DEVICES ] || exit 1", result())
    run = json.loads(project.run("bench", "--repeats", 3, "--json").stdout)
    assert [process["status"] for process in processes(run)] == ["passed"] * 3
    pid, _ = calls.read_text().split()
    assert int(pid) not in project.processes()


def test_the_helper_goes_when_its_supervisor_is_killed(project):
    project.smi.add()
    calls, gate, noted = stub_driver(project), Gate(project), project.folder / "supervisor"
    harnessed(project, f"{PRINT_SUPERVISOR} >{noted}", gate.line)
    job = project.start("bench")
    gate.wait()
    wait_until(calls.read_text, "the helper")
    helper = int(calls.read_text().split()[0])
    assert helper in project.processes()
    os.kill(int(noted.read_text()), signal.SIGKILL)
    project.finish(job, expect=3)
    wait_until(lambda: helper not in project.processes(), "the helper to go")


def test_a_shared_card_gets_none(project):
    project.smi.add(free_mib=10_240)
    project.smi.tenant(0, 4_000_001)
    calls = stub_driver(project)
    harnessed(project)
    project.run("bench")
    assert not calls.read_text()
