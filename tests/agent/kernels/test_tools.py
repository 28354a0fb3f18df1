"""`test --sanitize` and `profile`. NVIDIA's tools need a GPU, so stubs stand in for them."""

from pathlib import Path

import pytest

from tests.rig.benches import harnessed, processes, result, script, target

# Some of the columns that Nsight Compute gave for verify_attn on an H100.
CAPTURE = Path(__file__).with_name("ncu_h100.csv")
# Every option that gpubench gives either tool has a value.
RUN_PROGRAM = (
    'echo "$*" >$GPUBENCH_OUT/arguments; (while [[ $1 = --* ]]; do shift 2; done; "$@"); status=$?'
)


@pytest.fixture
def toolkit(project, nvcc):
    """A CUDA folder with the real nvcc, and none of the tools that this machine may have."""
    folder = project.folder / "cuda/bin"
    folder.mkdir(parents=True)

    def install(name, *lines):
        (folder / name).write_text("\n".join(["#!/bin/bash", *lines]))
        (folder / name).chmod(0o755)

    install("nvcc", f'exec {nvcc} "$@"')
    project.hosts(cuda=str(folder.parent), env={"PATH": f"{project.bin}:/usr/bin:/bin"})
    project.smi.add()
    return install


def arguments(run_folder):
    return next(Path(run_folder).glob("out/*/arguments")).read_text()


def test_a_sanitizers_finding_fails_the_test_and_is_its_reason(project, toolkit):
    toolkit(
        "compute-sanitizer",
        'echo "========= COMPUTE-SANITIZER"',
        RUN_PROGRAM,
        'echo "========= Invalid __global__ write of size 4 bytes"',
        'echo "========= ERROR SUMMARY: 1 error"',
        'while [ "$1" != --error-exitcode ]; do shift; done; exit $2',
    )
    script(project, "test.sh", "true")
    target(project, test=["test.sh"])
    project.run("test")
    done = project.run("test", "--sanitize", expect=1)
    assert "memcheck: Invalid __global__ write of size 4 bytes" in done.stdout
    assert "--tool racecheck" in arguments(
        project.json("test", "--tool", "racecheck", expect=1)["folder"]
    )


def test_a_sanitizer_that_exits_0_without_running_the_test_passes_nothing(project, toolkit):
    """As the real one does without a driver, or without its launcher."""
    toolkit("compute-sanitizer", 'echo "========= Error: couldn\'t find exit code."')
    script(project, "test.sh", "true")
    target(project, test=["test.sh"])
    assert "without running it to its end" in project.run("test", "--sanitize", expect=1).stdout


def test_under_the_sanitizer_each_test_ends_as_it_would_without(project, toolkit):
    """The real one exits 0 if the program made no CUDA call, however that ended."""
    toolkit("compute-sanitizer", RUN_PROGRAM, 'echo "========= ERROR SUMMARY: 0 errors"')
    endings = {
        "exit 0": ("passed", ""),
        "exit 1": ("failed", "exited with status 1"),
        "kill -SEGV $$": ("failed", "was killed by SIGSEGV"),
        "echo needs two GPUs; exit 77": ("skipped", "needs two GPUs"),
    }
    script(project, "test.sh", 'eval "$1"')
    target(project, test=[{"program": "test.sh", "args": [line]} for line in endings])
    found = processes(project.json("test", "--sanitize", expect=1))
    assert [(each["status"], each["reason"]) for each in found] == list(endings.values())


@pytest.fixture
def ncu(project, toolkit):
    toolkit(
        "ncu",
        f'[ "$1" = --import ] && exec cat {CAPTURE}',
        RUN_PROGRAM,
        'while [ "$1" != --export ]; do shift; done; echo report >"$2"',
    )
    harnessed(project, "[ $GPUBENCH_PROFILE = 1 ] || exit 1", result(samples=[]))


def test_profile_leaves_the_clocks_alone_pulls_the_report_and_reads_its_figures(project, ncu):
    (report,) = project.json("profile", "k")["reports"]
    assert Path(report["path"]).read_text() == "report\n"
    given = arguments(Path(report["path"]).parents[2])
    assert "--clock-control none" in given
    assert "--profile-from-start off" in given
    assert all(None not in launch.values() for launch in report["launches"])
    shown = project.run("profile", "kernels/k/")
    lines = [" ".join(line.split()) for line in shown.stdout.splitlines()]
    assert "flash_kernel 178 49% 52% 52% 49% 21% 12% 255 96.0 KiB wait" in lines
    assert "about" not in shown.stderr


def test_profile_needs_force_on_a_shared_gpu(project, ncu):
    project.smi.tenant(0, 4_000_001)
    project.write("broken.cu", "not CUDA")
    harnessed(project, sources=["broken.cu"])
    refused = project.run("profile", "k", expect=4).stderr  # and not 1: nothing is compiled
    harnessed(project)
    assert "--force" in refused
    assert "device=" not in refused
    assert "ncu-ui" in project.run("profile", "k", "--force").stdout


def test_missing_permission_for_the_counters_is_explained(project, toolkit):
    refusal = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access counters"
    toolkit("ncu", f"echo '{refusal}'; exit 1")
    harnessed(project)
    said = project.run("profile", "k", expect=3).stderr
    assert "NVreg_RestrictProfilingToAdminUsers=0" in said


def test_a_kernels_options_settle_what_name_means_and_do_not_mix_with_a_servers(project, ncu):
    assert "no target kk" in project.run("profile", "kk", "--case", "n=1", expect=2).stderr
    for option in ("--concurrency=2", "--no-stacks"):
        mixed = project.run("profile", "k", "--case", "n=1", option, expect=2)
        assert "options for a kernel and for a server" in mixed.stderr


def test_a_missing_tool_or_gpu_is_named(project, toolkit):
    harnessed(project, test=["bench.sh"])
    assert "ncu was not found" in project.run("profile", "k", expect=3).stderr
    project.smi.set(cards=[])
    assert "no GPU was found" in project.run("test", "--sanitize", expect=3).stderr


def test_profile_takes_a_macro_and_a_variable_as_bench_does(project, ncu):
    harnessed(project, "echo given $A $GPUBENCH_PARAM_TILE", result())
    assert "given 1 32" in project.run("profile", "k", "-D", "TILE=32", "--env", "A=1").stderr
