from textwrap import indent

import pytest

from gpubench.agent.servers.health.diagnosis import diagnose
from gpubench.contract.recipe import Recipe

SGLANG, VLLM = Recipe("s", engine="sglang"), Recipe("v", engine="vllm")
CHAIN = "\nDuring handling of the above exception, another exception occurred:\n\n"


def traceback(error, lead="", prefix=""):
    lines = [f"{lead}Traceback (most recent call last):", '  File "a.py", line 1, in f', "    f()"]
    return "".join(f"{prefix}{line}\n" for line in (*lines, "    ^^^", error))


def scheduler(error, rank=0):
    return traceback(error, f"[2026-01-01 10:00:00 TP{rank}] Scheduler hit an exception: ")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "out-of-memory"),
        ("RuntimeError: Not enough memory. Please try to increase it.", "out-of-memory"),
        (
            "RuntimeError: no kernel image is available for execution on the device",
            "no-kernel-image",
        ),
        ("torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:9", "nccl"),
        ("OSError: [Errno 98] Address already in use", "port"),
        ("AssertionError", "assertion"),
        ("KeyError: 'glm_moe_dsa'", "error"),
    ],
)
def test_the_first_ranks_error_is_the_cause_whatever_follows_it(error, cause):
    log = traceback("ImportError: optional", "[2026-01-01 09:59:00] WARNING no extra: ")
    log += "".join(scheduler(error, rank) for rank in range(8)) + "noise\n" * 900
    log += "Received sigquit from a child process.\n" + traceback("EOFError")
    found = diagnose(log, SGLANG, -9)
    assert (found.cause, found.headline) == (cause, error)
    assert found.evidence.count("a.py") == 1
    assert "8 times" in found.evidence
    assert bool(found.advice) == (cause != "error")


def test_vllms_prefixes_and_colours_hide_nothing():
    prefix = "\x1b[1;36m(EngineCore_DP0 pid=71)\x1b[0;0m ERROR 01-02 10:00:00 [core.py:708] "
    log = f"{prefix}EngineCore failed to start.\n" + traceback("ValueError: bad quant", "", prefix)
    log += traceback("RuntimeError: Engine core initialization failed.", "", "(APIServer pid=7) ")
    assert diagnose(log, VLLM, 1).headline == "ValueError: bad quant"


def test_ranks_that_write_at_once_still_give_one_error():
    ranks = (traceback("AssertionError: 64", "", f"[rank{n}]: ").splitlines() for n in range(4))
    log = "\n".join(line for lines in zip(*ranks, strict=True) for line in lines)
    found = diagnose(log, SGLANG, 1)
    assert (found.headline, found.evidence.count("a.py")) == ("AssertionError: 64", 1)


def test_of_a_chain_of_exceptions_a_known_one_counts_and_otherwise_the_last():
    last = CHAIN + traceback("Exception: Capture cuda graph failed: see above")
    assert diagnose(scheduler("RuntimeError: CUDA out of memory") + last, SGLANG, 1).cause == (
        "out-of-memory"
    )
    assert "Capture cuda graph" in diagnose(scheduler("KeyError: 1") + last, SGLANG, 1).headline


def test_a_traceback_that_was_survived_is_not_blamed():
    survived = traceback("ImportError: optional") + "loading\n" * 500
    assert diagnose(survived + traceback("KeyError: 1"), SGLANG, 1).headline == "KeyError: 1"
    assert diagnose(survived, SGLANG, -9).cause == "signal"
    assert diagnose(survived + "error: no such flag\n", SGLANG, 2).headline == "error: no such flag"
    ignored = "Exception ignored in: <function __del__>\n" + traceback("AssertionError")
    assert diagnose(traceback("KeyError: 1") + ignored, SGLANG, 1).headline == "KeyError: 1"


@pytest.mark.parametrize("returncode", [-9, 137])
def test_sigkill_alone_proves_no_lack_of_gpu_memory(returncode):
    found = diagnose("WARNING: CUDA out of memory while tuning\nDecode batch\n", SGLANG, returncode)
    assert (found.cause, found.headline) == ("signal", "")


def test_without_any_error_the_last_lines_are_the_evidence():
    found = diagnose("".join(f"{n}\n" for n in range(99)), Recipe("x"), 3)
    assert (found.cause, found.evidence) == ("unknown", "94\n95\n96\n97\n98")


STAMP = "[2026-01-01 10:00:00] "
REMARK = "triton not found; flop counting will not work\n"
NCCL = "DistBackendError: NCCL error in: a.cpp:1"


@pytest.mark.parametrize(
    ("log", "returncode", "headline"),
    [
        (REMARK + "error: unrecognized arguments: --x", 2, "error: unrecognized arguments: --x"),
        (REMARK + "error: no such model", 1, "error: no such model"),
        (REMARK + "loading\n" * 40, 3, ""),
        ("ERROR: no telemetry\n" + "loading\n" * 200, 1, ""),
        (f"{STAMP}Receive: text='why exit code 137? terminate called after'", -9, ""),
        ("python: No module named sglang", 1, "python: No module named sglang"),
        ('  File "a.py", line 3\n    def f(:\nSyntaxError: bad', 1, "SyntaxError: bad"),
        (traceback("my_failure: no card"), 1, "my_failure: no card"),
        (traceback("ImportError: x") + "loading\nfatal: no card", 1, "fatal: no card"),
        (traceback("OutOfMemoryError") + "retrying\n" + traceback("KeyError: 1"), 1, "KeyError: 1"),
        (traceback("OutOfMemoryError") + "step\n" * 30, -9, ""),
        (traceback(f"{NCCL}\nncclSystemError: a call failed\nLast error:\nnone"), 1, NCCL),
        (traceback("KeyError: 1") + "Fatal Python error: Segmentation fault", -11, "KeyError: 1"),
        (scheduler("KeyError: 1") + "run.sh: line 3: 88 Killed  python", 137, "KeyError: 1"),
        (indent(traceback("my_failure: 1"), "llm-1  | "), 1, "my_failure: 1"),
        ("Error response from daemon: No such container: a\nValueError: b", 1, "ValueError: b"),
        ("Process W-1:\n" + traceback("KeyError: 1") + traceback("Died: W-1"), 1, "KeyError: 1"),
        (
            traceback("KeyError: 1", f"{STAMP}Detokenizer hit an exception: ") + "SIGQUIT received",
            -9,
            "KeyError: 1",
        ),
        (
            traceback("ValidationError: 2 validation errors for C\nsize\n  Input is no integer"),
            1,
            "ValidationError: 2 validation errors for C: size: Input is no integer",
        ),
    ],
)
def test_the_cause_is_told_from_what_surrounds_it(log, returncode, headline):
    assert diagnose(log, SGLANG, returncode).headline == headline


FAILED_COMMAND = f"CalledProcessError: Command 'cc {'-Ix ' * 200}' returned non-zero exit status 1."
ORIGIN = "ERROR 01-02 10:00:00 [a.py:1] "


@pytest.mark.parametrize(
    ("log", "ending"),
    [
        (
            "ld: cannot find -lcuda\ncollect2: error: ld returned 1 exit status\n"
            + traceback(FAILED_COMMAND),
            "…: ld: cannot find -lcuda",
        ),
        ("a.c:1: error: old\n" + traceback("KeyError: 1"), "KeyError: 1"),
        (
            traceback(
                "CppCompileError: C++ compile error\nCommand:\ng++\nOutput:\na:1: error: no x"
            ),
            "compile error: a:1: error: no x",
        ),
        (traceback("Full: no room\nPossible solutions:\n1. buy more"), "Full: no room"),
        (
            traceback("RuntimeError: the child said:\nRuntimeWarning: odd", STAMP)
            + traceback("KeyError: 1"),
            "KeyError: 1",
        ),
        (scheduler("Full: no room:") + scheduler("KeyError: 1", 1), "Full: no room:"),
        (traceback("ImportError: optional", "", ORIGIN) + traceback("KeyError: 1"), "KeyError: 1"),
        ("cudaMalloc failed: out of memory\nFalling back to the CPU\nerror: no model", "no model"),
        ("error: no card 1\nretrying\nerror: no card 2", "no card 2"),
    ],
)
def test_the_headline_ends_with_the_reason_wherever_that_stands(log, ending):
    assert diagnose(log, SGLANG, 1).headline.endswith(ending)


@pytest.mark.parametrize(
    "report",
    ["Exit code: -7", "worker 0 exited with code -7", "exit status 135", "killed by signal 7"],
)
def test_a_workers_signal_counts_for_more_than_its_parents_exception(report):
    found = diagnose(f"{STAMP}{report}\n" + traceback("EOFError"), SGLANG, 1)
    assert (found.cause, found.headline.split()[0], found.evidence) == ("signal", "SIGBUS", report)


def test_a_helper_that_aborted_long_ago_is_not_blamed():
    served = f'{STAMP}INFO: 127.0.0.1:1 - "POST /generate HTTP/1.1" 200 OK\n'
    aborted = "terminate called without an active exception\n"
    assert diagnose(aborted + served * 3, SGLANG, -9).headline == aborted.strip()
    assert diagnose(aborted + served * 99, SGLANG, -9).headline == ""


@pytest.mark.parametrize(
    "error",
    [
        traceback("KeyError: 1", f"{STAMP}DetokenizerManager hit an exception: "),
        f"{STAMP}Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=False)\n",
    ],
)
def test_a_probe_that_is_answered_on_the_way_down_excuses_nothing(error):
    probe = f'{STAMP}INFO: 127.0.0.1:1 - "GET /v1/models HTTP/1.1" 200 OK\n'
    log = probe * 99 + error + probe * 5 + f"{STAMP}SIGQUIT received.\n"
    assert diagnose(log, SGLANG, -9).headline == error.splitlines()[-1].removeprefix(STAMP)
