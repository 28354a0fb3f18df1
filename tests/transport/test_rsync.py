import os
import random
import shutil
import signal

import pytest

from tests.rig import stubborn
from tests.rig.executables import write_old_rsync
from tests.rig.waiting import matches, wait_until

NAMES = ("my kernels/größe.cu", "k[1].cu", "-x.cu", "#a;b", "two\nlines", "back\\slash", "a:b")


@pytest.mark.parametrize("rsync", ["current", "macOS's"])
def test_names_arrive_exactly_in_a_dir_with_awkward_characters(
    remote_project, sync_by_rsync, rsync
):
    if rsync != "current":
        write_old_rsync(remote_project.client_bin)
    remote_project.hosts(dir="~/gb 'work' $x")
    remote_project.dir = remote_project.home / "gb 'work' $x"
    sync_by_rsync(remote_project, *NAMES)


def test_read_only_and_linked_folders_arrive_as_plain_ones(ssh_project, sync_by_rsync):
    outside = ssh_project.folder / "outside"
    outside.mkdir()
    (ssh_project.root / "linked").symlink_to(outside)
    ssh_project.write("frozen/a.h", "int a;").parent.chmod(0o555)
    sync_by_rsync(ssh_project, "linked/data.bin")
    assert not (ssh_project.dir / "linked").is_symlink()
    assert (ssh_project.dir / "frozen/a.h").read_text() == "int a;"


def test_a_warning_on_the_hosts_standard_error_does_not_end_a_transfer(
    remote_project, sync_by_rsync
):
    warn = "sleep 0.2; echo 'cannot change locale' >&2; sleep 0.2"
    remote_project.stub("rsync", f'{warn}; exec {shutil.which("rsync")} "$@"')
    sync_by_rsync(remote_project)


def without(project, tool):
    """Leaves the host with only what gpubench says that it needs, less `tool`."""
    for name in {"sh", "rsync"} - {tool}:
        (project.bin / name).symlink_to(shutil.which(name))
    project.sshd.env["PATH"] = project.bin


def test_a_host_without_rsync_is_told_so(remote_project):
    without(remote_project, "rsync")
    remote_project.write("data.bin", bytes(300 << 10))
    assert remote_project.json("sync", expect=3)["error"]["what"] == "the host has no rsync"
    assert not (remote_project.dir / "data.bin").exists()


def test_a_sync_needs_nothing_on_the_host_but_sh_python_and_rsync(ssh_project, sync_by_rsync):
    without(ssh_project, None)
    sync_by_rsync(ssh_project)


@pytest.mark.parametrize(
    ("fault", "status"), [("cut", 3), ("Ctrl-C", 130), ("killed client", -signal.SIGKILL)]
)
def test_a_transfer_cut_short_leaves_the_old_file_and_nothing_running(
    remote_project, sync_by_rsync, fault, status
):
    link = remote_project.sshd.behind_link()
    sync_by_rsync(remote_project)
    old = (remote_project.dir / "data.bin").read_bytes()
    remote_project.write("data.bin", random.randbytes(4 << 20))
    slow = remote_project.stub("rsync", f'exec {shutil.which("rsync")} --bwlimit=1 "$@"')
    slow = slow.rename(remote_project.client_bin / "rsync")

    client = remote_project.start("sync")
    wait_until(lambda: matches(remote_project.dir, "**/.data.bin.*"), "the transfer to start")
    if fault == "cut":
        link.cut()
    else:
        stubborn.FAULTS[fault](remote_project, client)

    remote_project.finish(client, status, timeout_s=120)
    wait_until(lambda: not remote_project.processes(), "rsync to end")
    assert (remote_project.dir / "data.bin").read_bytes() == old
    os.unlink(slow)
    sync_by_rsync(remote_project)
