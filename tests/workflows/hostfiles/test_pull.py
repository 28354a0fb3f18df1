"""`gpubench pull`, as a user runs it."""

import fcntl
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpubench.agent.context import Context
from gpubench.agent.hostfiles import sending
from gpubench.contract.errors import Failed
from gpubench.contract.files import HostFile, WantedFile
from gpubench.contract.manifest import key_of
from gpubench.workflows.hosts.download import targets_of
from tests.rig.host_files import install, pulled, put
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow


def below(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_files_folders_and_globs_arrive_under_their_own_names(any_project):
    project = any_project
    wanted = {
        "out/größe [1].txt": "a",
        "out/deep/-x": "",
        "out/new\nline": "b",
        "k[1].cu": "c",
        "logs/a/b/run.log": "d",
    }
    put(project.dir, wanted | {"k1.cu": "no", "logs/a/run.txt": "no"})
    (project.dir / "out/deep/-x").chmod(0o755)
    (project.dir / "logs/a/loop").symlink_to("..")

    document = project.json("pull", "out", "k[1].cu", "logs/**/*.log")

    assert below(pulled(project)) == wanted
    assert sorted(document["files"]) == sorted(str(pulled(project) / name) for name in wanted)
    assert os.access(pulled(project) / "out/deep/-x", os.X_OK)


def test_a_file_outside_dir_keeps_its_whole_path_unless_a_folder_is_chosen(project):
    put(project.home, {"runs/a/out.txt": "a", "runs/b/out.txt": "b"})
    project.run("pull", "~/runs/a/out.txt", project.home / "runs/b/out.txt")
    assert below(pulled(project) / project.home.relative_to("/")) == {
        "runs/a/out.txt": "a",
        "runs/b/out.txt": "b",
    }
    project.run("pull", "~/runs/*/out.txt", "--to", "got")
    assert below(project.root / "got") == {"a/out.txt": "a", "b/out.txt": "b"}
    clash = project.run("pull", "~/runs/a/out.txt", "~/runs/b/out.txt", "--to", "one", expect=2)
    assert "would both become" in clash.stderr


def test_a_package_path_is_looked_up_in_the_chosen_venv(project):
    for name in ("old", "new"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.home / name])
        (site,) = (project.home / name).glob("lib/*/site-packages")
        put(site, {"engine/__init__.py": "raise SystemExit", "engine/srt/mla.py": name})
    project.hosts(python="~/old/bin/python")
    project.run("pull", "engine:srt/mla.py")
    assert below(pulled(project)) == {"engine/srt/mla.py": "old"}
    project.run("pull", "engine:srt/*.py", "--python", "~/new/bin/python")
    assert below(pulled(project)) == {"engine/srt/mla.py": "new"}
    assert "write engine:" in project.run("pull", "engine", expect=1).stderr


def test_a_package_can_be_named_as_pip_names_it(project):
    record = "nvidia/blas/lib/a.so,,\nnvidia/blas/b.h,,\nnvidia_blas-1.dist-info/RECORD,,\n"
    install(
        project,
        {
            "nvidia/blas/lib/a.so": "a",
            "nvidia/blas/b.h": "b",
            "nvidia/other/c.h": "c",
            "nvidia_blas-1.dist-info/RECORD": record,
            "nvidia_blas-1.dist-info/METADATA": "Name: nvidia-blas\nVersion: 1\n",
        },
    )
    project.run("pull", "nvidia-blas:")
    assert below(pulled(project)) == {"blas/lib/a.so": "a", "blas/b.h": "b"}


def test_links_bring_content_and_never_a_link(project):
    put(project.home, {"blob": "weights", "elsewhere/secret": "no"})
    (project.dir / "out").mkdir(parents=True)
    (project.dir / "out/file").symlink_to(project.home / "blob")
    (project.dir / "out/folder").symlink_to(project.home / "elsewhere")
    (project.dir / "out/dangling").symlink_to("../../gone")
    os.mkfifo(project.dir / "out/pipe")
    result = project.run("pull", "out")
    assert below(pulled(project)) == {"out/file": "weights"}
    assert not any(path.is_symlink() for path in pulled(project).rglob("*"))
    assert result.stderr.count("not a regular file") == 3
    project.run("pull", "out/pipe", expect=1)


def test_nothing_is_written_through_a_link_in_the_destination(project):
    put(project.dir, {"out/a": "host", "b": "host"})
    put(project.root, {"work/b": "mine", "to/keep": ""})
    (project.root / "to/out").symlink_to("../work")
    (project.root / "to/b").symlink_to("../work/b")
    assert "through a link" in project.run("pull", "out", "--to", "to", expect=2).stderr
    project.run("pull", "b", "--to", "to", expect=4)
    project.run("pull", "b", "--to", "to", "--force")
    assert below(project.root / "work") == {"b": "mine"}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/etc/x", "", "."])
def test_a_name_that_leaves_the_destination_is_refused(tmp_path, name):
    with pytest.raises(Failed, match="would leave"):
        targets_of(tmp_path, [HostFile("/x", name, 0)])


def test_a_file_or_folder_in_the_way_is_named_before_anything_moves(project):
    put(project.dir, {"a": "1", "b/c": "2", "d": "3"})
    put(project.root, {"to/b": "a file", "to/d/e": "in a folder"})
    assert "needs a folder" in project.run("pull", "a", "b", "--to", "to", expect=2).stderr
    assert "replace a folder" in project.run("pull", "a", "d", "--to", "to", expect=2).stderr
    assert not (project.root / "to/a").exists()


def test_an_untouched_copy_follows_the_host(project):
    for text in ("one", "two"):
        put(project.dir, {"a": text})
        project.run("pull", "a")
        assert below(pulled(project)) == {"a": text}
    before = (pulled(project) / "a").stat()
    project.run("pull", "a")
    assert os.path.samestat(before, (pulled(project) / "a").stat())


def test_a_patched_copy_is_never_overwritten(project):
    put(project.dir, {"a": "host", "b": "host"})
    project.run("pull", ".")
    put(pulled(project), {"a": "mine"})
    assert "which has your changes" in project.run("pull", ".").stdout

    put(project.dir, {"a": "newer", "b": "newer"})
    assert project.json("pull", ".", expect=4)["kept"] == [str(pulled(project) / "a")]
    assert below(pulled(project)) == {"a": "mine", "b": "newer"}

    put(pulled(project), {"a.mine": "earlier"})
    assert "a.mine1" in project.run("pull", "a", "--force").stderr
    assert below(pulled(project)) == {
        "a": "newer",
        "a.mine": "earlier",
        "a.mine1": "mine",
        "b": "newer",
    }


def test_a_file_that_was_never_pulled_is_not_overwritten_either(project):
    put(project.dir, {"kernel.cu": "host"})
    project.write("kernel.cu", "mine")
    project.run("pull", "kernel.cu", "--to", ".", expect=4)
    assert (project.root / "kernel.cu").read_text() == "mine"


def test_a_file_that_cannot_be_read_does_not_stop_the_rest(project):
    put(project.dir, {"z": "fine"})
    (project.dir / "a").symlink_to("/proc/self/mem")  # not even root can read its first page
    assert "a: Input/output error" in project.run("pull", ".", expect=1).stderr
    assert below(pulled(project)) == {"z": "fine"}


def test_files_that_have_arrived_are_kept_when_a_later_one_ends_the_pull(project):
    put(project.dir, {"a": "1", "b": "2"})
    put(pulled(project), {f".{key_of('b')}.part": ""})
    with next(pulled(project).iterdir()).open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another command is pulling b" in project.run("pull", ".", expect=1).stderr
    put(project.dir, {"a": "newer"})
    assert (pulled(project) / "a").read_text() == "1"
    project.run("pull", ".")  # it is known not to be the user's
    assert below(pulled(project)) == {"a": "newer", "b": "2"}


def test_a_link_in_the_place_of_a_part_is_not_written_through(project):
    put(project.dir, {"a": "host"})
    put(project.root, {"mine": "mine", "to/keep": ""})
    (project.root / f"to/.{key_of('a')}.part").symlink_to("../mine")
    project.run("pull", "a", "--output", "to")
    assert below(project.root / "to") == {"a": "host", "keep": ""}
    assert (project.root / "mine").read_text() == "mine"


def test_more_files_are_pulled_than_a_mac_may_have_open(project):
    files = {f"out/{number}": str(number) for number in range(400)}
    put(project.dir, files)
    project.wrapper = ["prlimit", "--nofile=256"]
    project.run("pull", "out")
    assert below(pulled(project)) == files


@pytest.fixture
def half_pulled(ssh_project):
    """A pull that was killed on its way, and the part that it left."""
    project = ssh_project
    project.dir.mkdir()
    (project.dir / "big").write_bytes(random.Random(0).randbytes(24 << 20))
    link = project.sshd.behind_link()
    project.run("pull")
    link.round_trip_s = 0.3  # ssh moves 2 MiB in each
    process = project.start("pull", "big")
    wait_until(lambda: any(p.stat().st_size > 1 << 20 for p in pulled(project).glob(".*.part")))
    process.send_signal(signal.SIGKILL)
    project.finish(process, expect=-signal.SIGKILL)
    link.round_trip_s = 0
    (part,) = pulled(project).iterdir()
    assert part.name != "big"
    return project, part


def test_a_killed_pull_resumes_once_no_other_is_at_it(half_pulled):
    project, part = half_pulled
    size = part.stat().st_size
    with part.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another command is pulling" in project.run("pull", "big", expect=1).stderr
    assert f"resuming big at byte {size:,}" in project.run("pull", "big").stderr
    assert os.listdir(pulled(project)) == ["big"]
    assert (pulled(project) / "big").read_bytes() == (project.dir / "big").read_bytes()


def test_a_part_of_an_older_file_is_not_built_on(half_pulled):
    project, _ = half_pulled
    put(project.dir, {"big": "now small"})
    assert "resuming" not in project.run("pull", "big").stderr
    assert below(pulled(project)) == {"big": "now small"}


@pytest.mark.parametrize(("mode", "whole"), [("ab", True), ("r+b", False)])
def test_a_file_may_grow_while_it_is_sent_but_not_change(tmp_path, mode, whole):
    path, events = Path(tmp_path, "log"), []
    path.write_bytes(bytes(2 << 20))
    os.utime(path, (0, 0))

    def write_meanwhile(event):
        events.extend(event.chunks)
        with path.open(mode) as file:
            file.write(b"more")

    sending.send(Context(write_meanwhile), (WantedFile(str(path)),))
    assert bool(events[-1].digest) == whole
    assert not whole or sum(len(event.data) for event in events) == 2 << 20


def test_a_terminal_shows_progress(project):
    put(project.dir, {"trace.json": "x" * (2 << 20)})
    screen, terminal = os.openpty()
    process = project.start("pull", "trace.json", stderr=terminal, env={"TERM": "xterm"})
    project.finish(process)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"pulling trace.json" in shown.read(1 << 16)


def test_a_servers_log_and_artifacts_are_pulled_by_its_name(ssh_project):
    command = "echo traced > $GPUBENCH_OUT/trace; echo up; exec sleep 600"
    ssh_project.write("glm.yaml", f"{{command: '{command}', ready: {{log: up}}}}")
    ssh_project.run("launch", "glm.yaml")
    for _ in range(2):
        ssh_project.run("pull", "--server", "glm")
    assert below(pulled(ssh_project)) == {"glm/1/server.log": "up\n", "glm/1/out/trace": "traced\n"}
    assert "glm" in ssh_project.run("pull", "--server", "glm5", expect=2).stderr
