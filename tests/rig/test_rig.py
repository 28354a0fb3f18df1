"""The rig's own parts: were one of them inert, the tests that lean on it would prove nothing."""

import os
import socket
import subprocess
import time

import pytest

from tests.rig import tools
from tests.rig.executables import write_script
from tests.rig.link import Link
from tests.rig.nvidia_smi import Smi
from tests.rig.paced_server import requests_in
from tests.rig.waiting import wait_until


def ssh(sshd, command, *options, env=None):
    line = sshd.ssh(*(options or ["-oBatchMode=yes"]), "box", command)
    return subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env)


@pytest.fixture
def wire():
    """A link of 50 ms, and both ends of a connection through it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        link = Link(server.getsockname()[1], 0.05)
        near = socket.create_connection(("127.0.0.1", link.port), timeout=30)
        with link, near, server.accept()[0] as far:
            yield link, near, far


def test_a_session_has_its_own_home_and_path(sshd):
    assert ssh(sshd, "echo ~; command -v python3").stdout == f"{sshd.home}\n{sshd.bin}/python3\n"


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_the_chosen_shell_greets_before_a_command(sshd, shell):
    sshd.use_shell(shell)
    sshd.greet("hello\n")
    versions = ssh(sshd, 'echo "bash$BASH_VERSION"; echo "fish$FISH_VERSION"').stdout.split()
    assert versions[0] == "hello"
    assert shell not in versions


def test_only_the_right_password_opens_a_host_that_requires_one(sshd, tmp_path):
    password = sshd.require_password()
    askpass = write_script(tmp_path / "askpass", 'echo "$TYPED"')
    env = os.environ | {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
    once = "-oNumberOfPasswordPrompts=1"
    assert "Permission denied" in ssh(sshd, "true").stderr
    assert "Permission denied" in ssh(sshd, "true", once, env=env | {"TYPED": "wrong"}).stderr
    assert ssh(sshd, "echo in", once, env=env | {"TYPED": password}).stdout == "in\n"


def test_a_changed_host_key_alarms_ssh(sshd):
    sshd.change_host_key()
    assert "IDENTIFICATION HAS CHANGED" in ssh(sshd, "true").stderr


def test_a_link_delays_each_direction(wire):
    _, near, far = wire
    for source, sink in [(near, far), (far, near)] * 2:
        sent = time.monotonic()
        source.sendall(b"x")
        assert sink.recv(1) == b"x"
        assert time.monotonic() - sent >= 0.025


def test_a_frozen_link_holds_back_data_and_the_end_until_it_thaws(wire):
    link, near, far = wire
    link.freeze()
    near.sendall(b"late")
    near.close()
    far.settimeout(0.3)
    with pytest.raises(TimeoutError):
        far.recv(4)
    link.thaw()
    far.settimeout(30)
    assert [far.recv(4), far.recv(4)] == [b"late", b""]


def test_a_cut_link_ends_its_connections(wire):
    link, near, far = wire
    link.cut()
    assert near.recv(1) == far.recv(1) == b""


def test_the_old_rsync_copies_over_ssh_but_rejects_newer_options(sshd, old_rsync, tmp_path):
    sshd.behind_link()
    (tmp_path / "a").write_text("content")
    command = [old_rsync, "-a", "--rsh", " ".join(sshd.ssh()), tmp_path / "a", "box:b"]
    newer = subprocess.run([*command, "--info=progress2"], capture_output=True, text=True)
    assert "unknown option" in newer.stderr
    subprocess.run(command, check=True)
    assert (sshd.home / "b").read_text() == "content"


def test_closing_a_project_ends_what_was_left_running_in_it(project):
    with subprocess.Popen(["sleep", "60"], cwd=project.home) as process:
        # Its command line is empty for a moment after exec.
        wait_until(lambda: project.processes() == {process.pid: "sleep 60"}, "it to be listed")
        project.close()
        assert process.wait(30) == -9


def test_a_line_that_a_stand_in_is_still_writing_is_not_read(tmp_path):
    smi, log = Smi(tmp_path), tmp_path / "nvidia-smi.json.calls"
    assert smi.calls == []
    # A reader can see the first part of one write, where that crosses the end of a page.
    log.write_text('["-L"]\n["--query-gp')
    assert smi.calls == requests_in(log) == [["-L"]]


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_tool_skips_a_test_but_fails_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr(tools, "quick", False)
    with pytest.raises(outcome.Exception, match="no-such-tool is not installed"):
        tools.need("no-such-tool")
