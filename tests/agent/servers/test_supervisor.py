import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.unruly import Unruly, await_end, leftovers, rewrite_status, supervisor
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow


def test_a_crash_while_loading_shows_the_first_error_once_and_leaves_nothing(ssh_project):
    Unruly(ssh_project, args={"fail": "image", "worker": True})
    result = ssh_project.run("launch", "app", expect=1)
    assert "still waiting" not in result.stderr
    report = result.stderr[result.stderr.index("\nerror: RuntimeError: CUDA error") :]
    assert "on the device (app exited with status 1 before it was ready)" in report
    assert report.count("no kernel image") == 1
    assert "8 times" in report
    assert "gpubench inspect" in report
    assert not leftovers(ssh_project)
    assert "warning" not in ssh_project.run("sync").stderr  # it has been seen


def test_an_engine_that_hangs_after_a_fatal_line_is_not_waited_for(project):
    app = Unruly(project, args={"fail": "memory", "linger": True}, engine="sglang")
    result = app.launch(expect=1)
    assert (result["server"]["state"], result["server"]["cause"]) == ("crashed", "out-of-memory")
    assert "mem-fraction-static" in result["error"]["fix"]
    assert not leftovers(project)


def test_a_cause_that_calls_itself_an_error_is_called_so_once(project):
    project.write("app.sh", "echo 'error: no such model'; exit 1")
    project.write("recipes/app.yaml", "script: app.sh\nready: {log: ^up}")
    assert "\nerror: no such model (app exited" in project.run("launch", "app", expect=1).stderr


def test_an_error_that_a_program_survives_is_only_a_warning(project):
    wait = "until [ -e ~/go ]; do sleep .05; done"
    project.write("app.sh", f"echo 'tuning: CUDA out of memory'; {wait}; echo up; sleep 600")
    project.write("recipes/app.yaml", "script: app.sh\nready: {log: ^up}")
    client = project.start("launch", "app")
    assert any("still waiting, despite: tuning: CUDA" in line for line in client.stderr)
    (project.home / "go").touch()
    project.finish(client)


def test_a_server_that_is_not_ready_in_time_is_stopped(project):
    app = Unruly(project, args={"load-until": project.folder / "never"})
    result = app.launch("--set", "ready.timeout=500ms", expect=1)
    assert result["server"]["cause"] == "timeout"
    assert f"nothing listens on port {app.port}" in result["error"]["what"]
    assert not leftovers(project)


def test_exiting_with_0_before_it_is_ready_is_a_failure(project):
    result = Unruly(project, command="true").launch(expect=1)
    assert result["error"]["what"] == "app exited with status 0 before it was ready"


def test_a_later_crash_is_recorded_and_mentioned_once_by_the_next_command(ssh_project):
    app = Unruly(ssh_project, args={"worker": True})
    app.launch()
    app.get("/crash")
    await_end(ssh_project)
    assert "GiB. GPU 0 (app exited with status 1)" in ssh_project.run("sync").stderr
    assert "app" not in ssh_project.run("sync").stderr
    server = app.listed()
    assert (server["state"], server["returncode"], server["cause"]) == (
        "crashed",
        1,
        "out-of-memory",
    )
    assert server["ended"] > server["started"]


def test_a_killed_server_is_not_said_to_have_run_out_of_gpu_memory(project):
    app = Unruly(project)
    os.kill(app.launch()["server"]["pid"], signal.SIGKILL)
    await_end(project)
    server = app.listed()
    assert (server["cause"], server["problem"]["what"]) == ("signal", "app was killed by SIGKILL")


def test_a_server_that_stops_answering_is_unhealthy_until_it_answers_again(project):
    sick = project.folder / "sick"
    app = Unruly(project, args={"sick": sick})
    app.launch()
    sick.touch()
    assert app.listed()["state"] == "unhealthy"
    sick.unlink()
    assert app.listed()["state"] == "ready"


def test_stop_ends_a_worker_that_forked_away_and_ignores_sigterm(ssh_project):
    app = Unruly(ssh_project, args={"worker": True})
    app.launch()
    running = leftovers(ssh_project)
    assert any("sglang::scheduler" in words for words in running.values())
    assert len(ssh_project.json("stop", "app", "--dry-run")["pids"]) == 2
    assert leftovers(ssh_project) == running

    assert ssh_project.json("stop", "app")["server"]["state"] == "stopped"
    assert not leftovers(ssh_project)
    assert app.get().body == "connection refused"
    again = ssh_project.run("stop", "app")
    assert "app is not running" in again.stdout
    assert "warning" not in again.stderr


def test_a_long_grace_period_can_be_cut_short(project):
    app = Unruly(project, args={"deaf": True}, grace="1h")
    app.launch()
    patient = project.start("stop", "app")
    wait_until(lambda: app.listed()["state"] == "stopping")
    assert app.get().ok
    assert project.json("stop", "app", "--grace", "0")["server"]["returncode"] == -signal.SIGKILL
    project.finish(patient)


def test_a_server_outlives_its_supervisor_and_can_still_be_stopped(project):
    app = Unruly(project, args={"worker": True})
    app.launch()
    os.kill(supervisor(project), signal.SIGKILL)
    server = app.listed()
    assert (server["state"], server["detail"]) == ("ready", "its supervisor is gone")
    app.launch(expect=4)
    assert project.json("stop", "app")["server"]["state"] == "stopped"
    assert not leftovers(project)


def test_a_worker_that_signals_its_new_parent_does_not_end_the_supervisor(project):
    app = Unruly(project)
    app.launch()
    os.kill(supervisor(project), signal.SIGQUIT)
    assert app.listed()["detail"] == ""


def test_a_reboot_is_told_from_a_crash_and_nothing_of_the_new_boot_is_signalled(project):
    app = Unruly(project)
    server = app.launch()["server"]
    os.kill(supervisor(project), signal.SIGKILL)
    rewrite_status(server, boot="an earlier boot")  # its pid and start time now mean another
    assert "app was lost in a reboot" in project.run("sync").stderr
    assert (app.listed()["state"], project.json("stop", "app")["pids"]) == ("lost", [])
    assert app.get().ok


def test_a_reused_process_id_is_never_signalled(project):
    app = Unruly(project)
    server = app.launch()["server"]
    for pid in (supervisor(project), server["pid"]):
        os.kill(pid, signal.SIGKILL)
    with subprocess.Popen(["sleep", "60"]) as bystander:
        reused = {"pid": bystander.pid, "parent": 1, "started": 1}
        rewrite_status(server, main=reused, family=[reused])
        assert project.json("stop", "app")["server"]["state"] == "lost"
        assert bystander.poll() is None
        bystander.kill()


def test_one_damaged_record_hides_no_other_server(project):
    project.write("recipes/brief.yaml", "command: 'true'")
    Path(project.json("launch", "brief")["server"]["folder"], "status.json").write_text("{")
    Unruly(project).launch()
    result = project.run("ps")
    assert "this file is damaged" in result.stderr
    assert "ready" in result.stdout


def test_looking_for_unseen_crashes_imports_nothing_else_of_the_servers():
    module = "gpubench.agent.servers.status.unseen_exits"
    code = f"import sys, {module}; print(*sorted(sys.modules))"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    loaded = {name.partition("agent.servers.")[2] for name in modules}
    assert loaded == {"", "status", "status.unseen_exits", "store", "store.root"}
