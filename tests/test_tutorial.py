"""Follows docs/tutorial.md as it is written, over a real sshd, on this machine's GPU if it has one.

`pytest tests/test_tutorial.py -s` prints the transcript, from which the page's output is taken.
"""

import os
import shlex
import shutil
import subprocess
import time

import yaml
from markdown_it import MarkdownIt

from tests.rig.benches import rows
from tests.rig.tools import CHECKOUT

PAGE = CHECKOUT / "docs/tutorial.md"


def lend_the_real_gpus(project):
    """Whether this machine has any. Its nvidia-smi then takes the place of the stand-in."""
    smi = shutil.which("nvidia-smi")
    if not smi or "GPU 0" not in subprocess.run([smi, "-L"], capture_output=True, text=True).stdout:
        return False
    project.smi.program.unlink()
    project.smi.program.symlink_to(smi)
    project.sshd.env["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
    return True


def follow(project, has_gpu):
    """Saves each file of the page, which its first line names, and runs each `$` line.

    Returns the name and the exit status of each command.
    """
    done = []
    for block in MarkdownIt().parse(PAGE.read_text(encoding="utf-8")):
        if block.type != "fence":
            continue
        if block.info == "console":
            lines = [line for line in block.content.splitlines() if line.startswith("$ ")]
            done += [run(project, line) for line in lines]
            continue
        path = block.content.splitlines()[0].split()[-1]
        project.write(path, block.content)
        if path == "hosts.yaml":
            reach_our_sshd(project, has_gpu)
    return done


def reach_our_sshd(project, has_gpu):
    written = yaml.safe_load((project.root / "hosts.yaml").read_text())
    written["hosts"]["box"] = project.host(require_gpu=has_gpu) | written["hosts"]["box"]
    project.write("hosts.yaml", yaml.safe_dump(written))


def run(project, line):
    _, program, *arguments = shlex.split(line)
    assert program == "gpubench"
    started = time.monotonic()
    process = project.start(*arguments, env={"COLUMNS": "100"}, stderr=subprocess.STDOUT)
    result = project.finish(process, expect=None)
    print(
        f"{line}\n{result.output}[exit {result.returncode}, {time.monotonic() - started:.1f} s]\n"
    )
    return arguments[0], result.returncode


def test_the_tutorial_leads_from_an_empty_folder_to_a_tuned_kernel(ssh_project, nvcc):
    project = ssh_project
    (project.root / "hosts.yaml").unlink()
    has_gpu = lend_the_real_gpus(project)

    done = follow(project, has_gpu)

    # Only a GPU can show that ROWS=12 is wrong, and without one no point can win.
    assert done == [
        ("init", 0),
        ("doctor", 0),
        ("bench", 0),
        ("bench", 1 if has_gpu else 0),
        ("tune", 0 if has_gpu else 1),
        ("bench", 0),
        ("compare", 0),
        ("report", 0),
    ]
    assert (project.home / "tutorial/kernels/transpose/bench.cu").is_file()
    assert len(list(project.root.glob(".gpubench/reports/*.html"))) == 1
    first, broken, search, last = (project.json("show", f"last~{n}") for n in (3, 2, 1, 0))
    points = search["tuning"]["points"]
    assert len(points) == 4
    assert all(point["registers"] for point in points), "each point is compiled"

    def statuses(shown):
        return [(row["variant"], row["status"]) for row in rows(shown)]

    if not has_gpu:
        for shown in (first, broken, last):
            assert statuses(shown) == 2 * [("naive", "skipped"), ("tiled", "skipped")]
        assert {point["reason"] for point in points} == {"no GPU"}
        assert not (project.root / "kernels/tuned.yaml").exists()
        return
    assert statuses(first) == statuses(last) == 2 * [("naive", "passed"), ("tiled", "passed")]
    assert statuses(broken) == 2 * [("naive", "passed"), ("tiled", "failed")]
    tuned = yaml.safe_load((project.root / "kernels/tuned.yaml").read_text())
    (saved,) = tuned["targets"]["transpose"].values()
    assert saved["values"]["PAD"] == 1
    (defined,) = last["run"]["hosts"][0]["revisions"][0]["defined"]
    assert sorted(defined["saved"]) == ["PAD", "ROWS"]
