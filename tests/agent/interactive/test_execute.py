import json
import os
import random
import shutil
import signal
import subprocess

import pytest

from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

AWKWARD = ["it's", '"quoted"', "two\nlines", "$HOME", "`id`", "*", "", "\\", "größe", "--json", "~"]


def test_both_streams_arrive_byte_for_byte_with_the_status(any_project):
    noise = random.Random(0).randbytes(3 << 20)
    (any_project.home / "noise").write_bytes(noise)
    script = r"cat ~/noise; printf 'a\r\n\377' >&2; exit 42"
    process = any_project.start("exec", "--", "sh", "-c", script, text=False)
    stdout, stderr = process.communicate()
    assert process.returncode == 42
    assert stdout == noise
    assert stderr.endswith(b"\na\r\n\xff")


def test_no_shell_touches_the_arguments(any_project):
    program = "import json, sys; print(json.dumps(sys.argv[1:]))"
    done = any_project.run("exec", "--", "python3", "-c", program, *AWKWARD)
    assert json.loads(done.stdout) == AWKWARD


def test_it_runs_in_dir_with_env_and_then_setup(any_project):
    setup = ["echo loading modules", 'export AFTER="$FIRST and setup"']
    any_project.hosts(env={"FIRST": "it's $env"}, setup=setup)
    done = any_project.run("exec", "--", "sh", "-c", 'pwd; echo "$AFTER"; echo "$GPUBENCH_DIR"')
    assert done.stdout == f"{any_project.dir}\nit's $env and setup\n{any_project.dir}\n"


def test_a_failing_setup_line_stops_the_command(project):
    project.hosts(setup=["no-such-module load cuda", "true"])
    error = project.json("exec", "--", "touch", "ran", expect=3)["error"]
    assert "no-such-module" in error["evidence"]
    assert not (project.dir / "ran").exists()


def test_json_holds_the_output_and_the_status(project):
    document = project.json("exec", "--", "sh", "-c", "echo out; echo err >&2; exit 5", expect=5)
    found = [document[key] for key in ("ok", "status", "stdout", "stderr")]
    assert found == [False, 5, "out\n", "err\n"]


def test_a_dry_run_neither_runs_nor_connects(ssh_project):
    done = ssh_project.run("exec", "--dry-run", "--", "touch", "a b")
    assert "touch 'a b'" in done.stdout
    assert ssh_project.sshd.connections == 0


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (["no-such-program"], 127, "command not found"),
        (["./no-such-program"], 127, "command not found"),
        (["ls | wc"], 127, "use bash -c"),
        (["/etc/passwd"], 126, "not executable"),
        (["sh", "-c", "kill -SEGV $$"], 139, ""),
    ],
)
def test_statuses_follow_a_shells_conventions(project, command, status, words):
    assert words in project.run("exec", "--", *command, expect=status).stderr


def test_output_arrives_while_the_program_runs(any_project):
    script = "echo early; until [ -e go ]; do sleep 0.05; done"
    process = any_project.start("exec", "--", "sh", "-c", script)
    assert process.stdout.readline() == "early\n"
    (any_project.dir / "go").touch()
    any_project.finish(process)


def test_what_a_program_leaves_in_the_background_neither_hangs_it_nor_stays(ssh_project):
    ssh_project.run("exec", "--", "sh", "-c", "true && nohup setsid sleep 300 & sleep 0.2")
    assert "sleep 300" not in ssh_project.processes().values()


def test_a_reader_that_leaves_ends_the_program(project):
    script = "while echo again; do sleep 0.01; done"
    process = project.start("exec", "--", "sh", "-c", script, stderr=subprocess.DEVNULL)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(60) == 141
    wait_until(lambda: not project.processes(), "the program to end")


def test_it_leaves_no_job_folder_behind(project):
    project.run("exec", "--", "true")
    assert not list((project.dir / ".gpubench/jobs").iterdir())


def test_standard_input_arrives_byte_for_byte_and_only_when_asked_for(any_project):
    noise = random.Random(0).randbytes(5 << 20)
    pipe = {"stdin": subprocess.PIPE, "text": False}
    process = any_project.start("exec", "--stdin", "--", "cat", "/dev/stdin", **pipe)
    assert process.communicate(noise)[0] == noise
    assert process.returncode == 0
    assert any_project.run("exec", "--", "cat", input="unasked").stdout == ""


def test_a_program_may_answer_line_by_line_and_leave_its_input_unread(any_project):
    script = 'read word; echo "got $word"; head -c 1 >/dev/null; exit 9'
    process = any_project.start("exec", "--stdin", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    print("one", file=process.stdin, flush=True)
    assert process.stdout.readline() == "got one\n"
    any_project.finish(process, expect=9, input="more" * (2 << 20))


def test_input_that_is_cut_short_never_looks_whole(ssh_project):
    script = "echo ready; cat > part && touch whole"
    process = ssh_project.start("exec", "--stdin", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    (relay,) = (pid for pid, words in ssh_project.processes().items() if "relay:relay" in words)
    os.kill(relay, signal.SIGKILL)
    assert process.wait(120) == 3
    assert "input was cut short" in process.stderr.read()
    assert not (ssh_project.dir / "whole").exists()


def test_after_an_edit_it_says_that_the_mirror_is_behind_and_keeps_to_the_hosts_cards(project):
    uuids = [project.smi.add() for _ in range(2)]
    project.hosts(gpus=[1])
    project.write("a.txt", "old")
    project.run("sync")
    command = ("exec", "--", "sh", "-c", "cat a.txt; echo; echo $CUDA_VISIBLE_DEVICES")
    assert "behind" not in project.run(*command).stderr
    project.write("a.txt", "new")
    done = project.run(*command)
    assert done.stdout.split() == ["old", uuids[1]]
    assert "is out of date: a.txt changed here" in done.stderr


def test_it_says_so_when_another_checkout_has_synced_since(project):
    project.run("sync")
    other = shutil.copytree(project.root, project.folder / "other")
    (other / "theirs.txt").touch()
    project.run("sync", cwd=other)
    assert "other files were synced there" in project.run("exec", "--", "true").stderr


def test_a_wrong_card_hides_them_all_but_lets_the_command_find_out_why(project):
    project.smi.add()
    project.hosts(gpus=[5])
    done = project.run("exec", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert done.stdout == "\n"
    assert "there is no GPU 5" in done.stderr
