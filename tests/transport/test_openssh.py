"""The connection that commands share."""

import socket
from pathlib import Path

from tests.rig.sshd import Sshd


def home_of(project, **options):
    return Path(project.run("exec", "--", "printenv", "HOME", **options).stdout.strip())


def sockets(project):
    return [path for path in Path(project.env["XDG_RUNTIME_DIR"]).glob("*/*") if path.is_socket()]


def test_commands_and_rsync_share_one_connection_even_when_they_start_together(
    ssh_project, sync_by_rsync
):
    for process in [ssh_project.start("exec", "--", "true") for _ in range(3)]:
        ssh_project.finish(process)
    sync_by_rsync(ssh_project)
    assert ssh_project.sshd.connections == 1


def test_a_socket_left_by_a_dead_master_is_replaced(ssh_project):
    home_of(ssh_project)
    (path,) = sockets(ssh_project)
    ssh_project.disconnect()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    assert home_of(ssh_project) == ssh_project.home
    assert ssh_project.sshd.connections == 2


def test_a_connection_that_died_in_silence_is_replaced(ssh_project):
    """As after the laptop has slept, or moved to another network."""
    link = ssh_project.sshd.behind_link()
    home_of(ssh_project)
    link.strand()
    assert home_of(ssh_project) == ssh_project.home
    assert home_of(ssh_project) == ssh_project.home
    assert ssh_project.sshd.connections == 2


def test_a_slow_start_up_file_is_not_taken_for_a_dead_connection(ssh_project):
    """That would cost every command a new login, and perhaps a second factor."""
    home_of(ssh_project)
    ssh_project.disconnect()
    (ssh_project.home / ".bashrc").write_text("sleep 4")
    assert home_of(ssh_project) == home_of(ssh_project) == ssh_project.home
    assert ssh_project.sshd.connections == 2


def test_an_edited_alias_takes_effect_at_once(ssh_project):
    assert home_of(ssh_project) == ssh_project.home
    with Sshd(ssh_project.folder / "other") as other:
        ssh_project.sshd.config.write_text(other.config.read_text())
        assert home_of(ssh_project) == other.home


def test_a_runtime_folder_too_deep_for_a_socket_is_passed_over(ssh_project):
    deep = ssh_project.folder / ("deep" * 30)
    deep.mkdir()
    env = {"XDG_RUNTIME_DIR": str(deep), "TMPDIR": ssh_project.env["XDG_RUNTIME_DIR"]}
    assert home_of(ssh_project, env=env) == ssh_project.home
    assert len(sockets(ssh_project)) == 1


def test_a_socket_folder_that_others_can_enter_is_refused(ssh_project):
    folder = Path(ssh_project.env["XDG_RUNTIME_DIR"], "gpubench")
    folder.mkdir()
    folder.chmod(0o777)
    assert "not private" in ssh_project.run("sync", expect=3).stderr


def test_fabric_is_imported_only_when_it_is_used(remote_project):
    imports = remote_project.run("sync", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert bool(modules & {"fabric", "paramiko"}) == (remote_project.transport == "fabric")
