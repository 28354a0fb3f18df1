import fcntl
import os
import select
import subprocess
import termios

import pytest

from tests.rig.waiting import wait_until


def refusal(project):
    """The error of a command that must not have reached the host."""
    known = project.sshd.known_hosts.read_text()
    error = project.json("exec", "--", "true", expect=3)["error"]
    assert not list(project.home.iterdir())
    assert project.sshd.known_hosts.read_text() == known
    return error


@pytest.fixture
def lax(remote_project):
    """A project whose ssh configuration would accept any key."""
    with remote_project.sshd.config.open("a") as config:
        config.write("StrictHostKeyChecking no\n")
    return remote_project


def test_an_unknown_key_is_refused_with_the_way_to_check_it(lax):
    lax.sshd.forget_host_key()
    error = refusal(lax)
    assert error["what"] == "the host key is unknown"
    assert "ssh-keygen -lf" in error["fix"]


def test_a_changed_key_is_refused_with_its_fingerprint(lax):
    lax.sshd.change_host_key()
    listing = subprocess.check_output(
        ["ssh-keygen", "-lf", lax.sshd.folder / "host_key"], text=True
    )
    error = refusal(lax)
    assert error["what"] == "the host key has changed"
    assert listing.split()[1] in error["evidence"]


def test_a_revoked_key_is_refused(remote_project):
    entry = remote_project.sshd.known_hosts.read_text()
    remote_project.sshd.known_hosts.write_text(f"{entry}@revoked * {entry.partition(' ')[2]}")
    assert "host key" in refusal(remote_project)["what"]


def test_a_key_is_found_under_a_hashed_alias(remote_project):
    sshd = remote_project.sshd
    sshd.known_hosts.write_text(f"rented {sshd.known_hosts.read_text().partition(' ')[2]}")
    subprocess.run(["ssh-keygen", "-H", "-f", sshd.known_hosts], check=True, capture_output=True)
    with sshd.config.open("a") as config:
        config.write("HostKeyAlias rented\n")
    assert remote_project.run("exec", "--", "echo", "in").stdout == "in\n"


class Keyboard:
    """A user at a terminal, who has just typed a command."""

    def __init__(self, project, *arguments):
        self._ours, theirs = os.openpty()
        self._screen = ""
        self.process = project.start(
            *arguments,
            env={"TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        os.close(theirs)

    def sees(self, text):
        while text not in self._screen and select.select([self._ours], [], [], 0)[0]:
            try:
                self._screen += os.read(self._ours, 4096).decode(errors="replace")
            except OSError:
                pytest.fail(f"the command ended without showing {text!r}:\n{self._screen}")
        return text in self._screen

    def await_text(self, text):
        wait_until(lambda: self.sees(text), f"{text!r} on the screen")

    def answer(self, prompt, line):
        self.await_text(prompt)
        os.write(self._ours, f"{line}\n".encode())


@pytest.mark.parametrize(
    ("answer", "outcome", "status"), [("yes", "got in", 0), ("no", "host key is unknown", 3)]
)
def test_in_a_terminal_ssh_itself_asks_about_an_unknown_key(ssh_project, answer, outcome, status):
    ssh_project.sshd.forget_host_key()
    user = Keyboard(ssh_project, "exec", "--", "echo", "got in")
    user.answer("Are you sure you want to continue connecting", answer)
    user.await_text(outcome)
    assert user.process.wait(60) == status
    assert bool(ssh_project.sshd.known_hosts.read_text()) == (answer == "yes")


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
