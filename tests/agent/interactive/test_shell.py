"""Through a real pseudo-terminal. `$((…))` tells what the shell printed from what was typed."""

import signal

import pytest

from gpubench.storage import locks
from tests.rig.terminal import Keyboard
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow


def opened(project, *arguments, **size):
    keys = Keyboard(project, "shell", *arguments, **size)
    wait_until(lambda: not keys.restored or keys.process.poll() is not None, "the shell")
    keys.type("echo ready$((1+1))\r")
    keys.expect("ready2")
    return keys


def is_running(project, command):
    return command in project.processes().values()


def locked(project):
    return [path.name for path in project.locks.iterdir() if locks.is_held(path)]


def test_a_shell_has_the_hosts_terms_the_windows_size_and_every_key(any_project):
    uuids = [any_project.smi.add() for _ in range(3)]
    any_project.hosts(gpus=[1, 2], env={"FIRST": "env"}, setup=['export BOTH="$FIRST, setup"'])
    with opened(any_project, rows=31, columns=97) as keys:
        keys.type('echo "$PWD|$BOTH|$TERM|$CUDA_VISIBLE_DEVICES|$(stty size </dev/tty)"\r')
        keys.expect(rf"{any_project.dir}\|env, setup\|xterm\|{uuids[1]},{uuids[2]}\|31 97")
        keys.resize(50, 132)
        keys.type("stty size; sleep 300\r")
        keys.expect("50 132")
        wait_until(lambda: is_running(any_project, "sleep 300"), "sleep to start")
        keys.type("\x03")
        wait_until(lambda: not is_running(any_project, "sleep 300"), "Ctrl-C to end it")
        keys.type("setsid sleep 301 & seq 30000; exit 7\r")
        keys.expect(r"29999\r\n30000\r\n")
        assert (keys.wait(), keys.restored) == (7, True)
    wait_until(lambda: not any_project.processes(), "everything to end")
    assert not list((any_project.dir / ".gpubench/jobs").iterdir())


def test_what_is_typed_is_not_written_to_the_hosts_disk(project):
    with opened(project) as keys:
        (journal,) = project.dir.glob(".gpubench/jobs/*/journal.jsonl")
        assert "ConsoleReady" in journal.read_text()
        assert "ready2" not in journal.read_text()
        keys.type("\x04")
        assert keys.wait() == 0


def test_a_locked_card_is_freed_and_nothing_is_left_when_the_laptop_dies(any_project):
    uuids = [any_project.smi.add() for _ in range(2)]
    with opened(any_project, "--gpu", "1", "--lock") as keys:
        keys.type("echo card $CUDA_VISIBLE_DEVICES; nohup sleep 300 >/dev/null & cat\r")
        keys.expect(f"card {uuids[1]}")
        assert [uuids[1] in name for name in locked(any_project)] == [True]
        keys.process.kill()
        wait_until(lambda: not any_project.processes(), "everything to end")
    assert not locked(any_project)


def test_a_silent_link_ends_both_sides_and_gives_the_terminal_back(make_project):
    """Both transports in one test, since this has to sit out the real time limit."""
    projects = [make_project("openssh"), make_project("fabric")]
    links = [project.sshd.behind_link() for project in projects]
    with opened(projects[0]) as first, opened(projects[1]) as second:
        for keys, project, link in zip((first, second), projects, links, strict=True):
            keys.type("echo wait$((1+1)); until [ -e go ]; do sleep 0.1; done; yes\r")
            keys.expect("wait2")
            link.freeze()
            (project.dir / "go").touch()  # its output fills every buffer
        for keys, project in zip((first, second), projects, strict=True):
            assert (keys.wait(), keys.restored) == (3, True)
            wait_until(lambda project=project: not project.processes(), "everything to end")


def test_a_terminated_client_gives_the_terminal_back(project):
    with opened(project) as keys:
        keys.process.send_signal(signal.SIGTERM)
        assert (keys.wait(), keys.restored) == (130, True)
    wait_until(lambda: not project.processes(), "everything to end")


def test_without_a_terminal_it_reads_commands_from_standard_input(project):
    assert project.run("shell", input="pwd\nexit 3\n", expect=3).stdout == f"{project.dir}\n"


def test_a_lock_needs_a_card(project):
    assert "there is no GPU to lock" in project.run("shell", "--lock", expect=3).stderr
