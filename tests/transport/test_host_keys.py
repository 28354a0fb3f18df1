import subprocess

import pytest

from tests.rig.keyboard import Keyboard


def refusal(project):
    """The error of a command that must not have reached the host."""
    known = project.sshd.known_hosts.read_text()
    error = project.json("exec", "--", "true", expect=3)["error"]
    assert not list(project.home.iterdir())
    assert project.sshd.known_hosts.read_text() == known
    return error


def fingerprint(sshd):
    listing = subprocess.check_output(["ssh-keygen", "-lf", sshd.folder / "host_key"], text=True)
    return listing.split()[1]


def test_an_unknown_key_is_refused_with_the_way_to_check_it(remote_project):
    remote_project.sshd.forget_host_key()
    error = refusal(remote_project)
    assert error["what"] == "the host key is unknown"
    assert "ssh-keygen -lf" in error["fix"]


@pytest.mark.parametrize("setting", ["accept-new", "no"])
def test_a_new_key_is_accepted_aloud_if_the_user_says_so_but_never_a_changed_one(
    remote_project, setting
):
    sshd = remote_project.sshd
    sshd.forget_host_key()
    sshd.configure(f"StrictHostKeyChecking {setting}\nLogLevel QUIET\nHashKnownHosts yes")
    said = remote_project.run("exec", "--", "true").stderr
    assert f"under StrictHostKeyChecking {setting}" in said
    assert fingerprint(sshd) in said
    assert "127.0.0.1" not in sshd.known_hosts.read_text()
    subprocess.run(sshd.ssh("-oStrictHostKeyChecking=yes", "box", "true"), check=True)

    remote_project.disconnect()
    sshd.change_host_key()
    error = remote_project.json("exec", "--", "true", expect=3)["error"]
    assert error["what"] == "the host key has changed"
    assert fingerprint(sshd) in error["evidence"]


def test_a_user_who_keeps_no_keys_is_told_at_each_login(remote_project, sync_by_rsync):
    sshd = remote_project.sshd
    line = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null box"
    remote_project.hosts(ssh=line)
    sshd.change_host_key()
    assert "accepted a new host key" in remote_project.run("exec", "--", "true").stderr
    sync_by_rsync(remote_project)


@pytest.mark.parametrize("how", ["marker", "list", "krl"])
def test_a_revoked_key_is_not_taken_for_a_new_one(remote_project, how):
    sshd = remote_project.sshd
    key, listed = sshd.folder / "host_key.pub", sshd.folder / "revoked"
    sshd.configure("StrictHostKeyChecking no")
    sshd.known_hosts.write_text(f"@revoked * {key.read_text()}" if how == "marker" else "")
    if how == "list":
        listed.write_text(key.read_text())
    if how == "krl":
        subprocess.run(["ssh-keygen", "-qkf", listed, key], check=True)
    if how != "marker":
        sshd.configure(f"RevokedHostKeys {listed}")
    assert refusal(remote_project)["what"] == "the host key is revoked"


def test_any_of_several_known_keys_will_do_in_a_file_with_spaces(remote_project):
    """As behind a name that leads to one of several login nodes."""
    sshd = remote_project.sshd
    other = (sshd.folder / "client_key.pub").read_text()
    entry, spaced = sshd.known_hosts.read_text(), sshd.folder / "known hosts"
    spaced.write_text(f"{entry}{entry.split()[0]} {other}")
    sshd.config.write_text(sshd.config.read_text().replace(str(sshd.known_hosts), f'"{spaced}"'))
    remote_project.run("exec", "--", "true")


def test_a_key_is_found_under_a_hashed_alias(remote_project):
    sshd = remote_project.sshd
    sshd.known_hosts.write_text(f"rented {sshd.known_hosts.read_text().partition(' ')[2]}")
    subprocess.run(["ssh-keygen", "-H", "-f", sshd.known_hosts], check=True, capture_output=True)
    with sshd.config.open("a") as config:
        config.write("HostKeyAlias rented\n")
    assert remote_project.run("exec", "--", "echo", "in").stdout == "in\n"


@pytest.mark.parametrize(
    ("answer", "outcome", "status"), [("yes", "got in", 0), ("no", "host key is unknown", 3)]
)
def test_in_a_terminal_an_unknown_key_is_asked_about(remote_project, answer, outcome, status):
    remote_project.sshd.forget_host_key()
    user = Keyboard(remote_project, "exec", "--", "echo", "got in")
    user.answer("ontinue connecting", answer)
    user.await_text(outcome)
    assert user.process.wait(60) == status
    assert bool(remote_project.sshd.known_hosts.read_text()) == (answer == "yes")


def test_a_user_who_wants_never_to_be_asked_is_not(ssh_project):
    ssh_project.sshd.forget_host_key()
    with ssh_project.sshd.config.open("a") as config:
        config.write("StrictHostKeyChecking yes\n")
    Keyboard(ssh_project, "exec", "--", "true").await_text("host key is unknown")


def test_a_password_typed_once_serves_later_commands(ssh_project, sync_by_rsync):
    password = ssh_project.sshd.require_password()
    user = Keyboard(ssh_project, "exec", "--", "echo", "got in")
    user.answer("password:", password)
    user.await_text("got in")
    assert user.process.wait(60) == 0
    sync_by_rsync(ssh_project)
