import os
import signal

import pytest

from tests.rig.unruly import Unruly, await_end, leftovers, rewrite_status, supervisor
from tests.rig.waiting import matches, wait_until

pytestmark = pytest.mark.slow

FAILING = ("--set", "args.fail=memory")


@pytest.fixture
def app(project):
    project.write("who.txt", "first")
    return Unruly(project, env={"TOKEN": {"from_env": "HOME"}})


def who(app):
    return app.get("/who.txt").body


def test_replace_waits_for_the_port_that_a_stubborn_worker_holds(project, app):
    app.launch("--set", "args.worker=true")
    project.write("who.txt", "second")
    assert app.launch("--replace", "--dry-run")["stops"] == ["app (launch 1)"]
    assert who(app) == "first"  # nor has a sync changed what it runs from
    assert app.launch("--replace")["server"]["launch"] == 2
    assert who(app) == "second"
    assert len(leftovers(project)) == 2


def test_replace_waits_for_gpu_memory(project, app):
    project.smi.add()
    app.launch("--set", "memory=60GiB")
    project.smi.update(0, used_mib=70_000)  # as in a container, which shows no owner
    client = project.start("launch", "app", "--replace", "--set", "memory=60GiB")
    assert any("waiting: app needs 60.0 GiB on GPU 0" in line for line in client.stderr)
    project.smi.update(0, used_mib=0)
    project.finish(client)


def test_a_replacement_that_could_never_fit_leaves_the_old_server_untouched(project, app):
    project.smi.add()
    pid = app.launch()["server"]["pid"]
    project.smi.tenant(0, pid, used_mib=20_000)
    project.smi.tenant(0, os.getpid(), used_mib=50_000)
    app.launch("--replace", "--set", "memory=60GiB", expect=4)
    app.launch("--replace", "--set", "requires=/no/model", expect=3)
    assert app.listed()["pid"] == pid


def test_if_the_memory_never_comes_free_the_old_server_is_put_back(project, app):
    project.smi.add(used_mib=70_000)
    app.launch()
    settings = ("--set", "memory=60GiB", "--set", "replace_timeout=200ms")
    result = app.launch("--replace", *settings, expect=4)
    assert (result["server"]["state"], result["rolled_back"]["state"]) == ("failed", "ready")


def test_rollback_starts_the_old_server_from_its_own_snapshot(project, app):
    app.launch()
    project.write("who.txt", "second")
    result = app.launch("--replace", "--rollback", *FAILING, expect=1)
    assert "out of memory" in result["error"]["what"]
    assert (result["rolled_back"]["state"], result["rolled_back"]["restores"]) == ("ready", 1)
    assert who(app) == "first"

    assert app.launch("--replace", *FAILING, expect=1)["rolled_back"] is None
    assert not leftovers(project)


def test_rollback_needs_no_laptop_and_survives_many_syncs(project, app):
    loaded = project.folder / "loaded"
    app.launch()
    project.write("who.txt", "second")
    app.launch("--replace", "--rollback", "--no-wait", *FAILING, f"--set=args.load-until={loaded}")
    for number in range(13):  # the host keeps twelve snapshots
        project.write("who.txt", str(number))
        project.run("sync")
    loaded.touch()
    wait_until(lambda: who(app) == "first")
    assert "was started again, as launch 3" in project.run("sync").stderr


def test_the_service_is_listed_and_read_but_only_replace_service_touches_it(project, app):
    pid = app.be_the_service().read_text()
    assert [(s["name"], s["state"]) for s in project.json("ps")["servers"]] == [
        ("service", "ready")
    ]
    assert "GET /health" in project.run("logs", "service").stdout
    assert "--replace-service" in app.launch("--replace", "--force", expect=4)["error"]["fix"]
    assert app.launch("--replace-service", "--dry-run")["stops"] == ["the host's service"]
    project.run("stop", "service", expect=2)
    assert list(leftovers(project)) == [int(pid)]


def test_the_service_comes_back_when_the_last_of_its_replacements_is_stopped(ssh_project):
    ssh_project.write("who.txt", "ours")
    app = Unruly(ssh_project)
    pid_file = app.be_the_service()
    pid = pid_file.read_text()
    app.launch("--replace-service")
    assert ssh_project.json("ps")["servers"][0]["state"] == "replaced"
    app.launch("--replace")
    app.launch("--replace", "--rollback", *FAILING, expect=1)
    assert (who(app), pid_file.read_text()) == ("ours", pid)  # it was not started in between
    assert "service is running again" in ssh_project.run("stop", "app").stderr
    assert who(app) == "service"


def test_the_service_comes_back_when_its_replacement_fails_now_or_later(project, app):
    app.be_the_service()
    result = app.launch("--replace-service", *FAILING, expect=1)
    assert (result["service"], who(app)) == ("the host's service is running again", "service")
    app.launch("--replace-service")
    app.get("/crash")
    wait_until(lambda: who(app) == "service")


def test_the_service_comes_back_even_if_the_supervisor_was_killed(project, app):
    app.be_the_service()
    lose(project, app.launch("--replace-service")["server"])
    assert "`gpubench stop app` starts the host's service again" in project.run("sync").stderr
    project.run("stop", "app")
    assert who(app) == "service"


def test_a_service_that_came_back_by_itself_is_stopped_again_and_never_doubled(project, app):
    app.be_the_service()
    lose(project, app.launch("--replace-service")["server"])
    app.be_the_service()  # as after a reboot
    app.launch("--replace-service")
    assert who(app) == "first"
    project.run("stop", "app")
    assert (who(app), len(leftovers(project))) == ("service", 1)


def test_a_stop_command_that_fails_starts_neither_the_server_nor_a_second_service(project, app):
    pid = app.be_the_service(stop="echo not allowed; exit 5").read_text()
    error = app.launch("--replace-service", expect=4)["error"]
    assert "`stop` command exited with status 5" in error["what"]
    assert error["evidence"] == "not allowed"
    assert list(leftovers(project)) == [int(pid)]


def test_a_start_command_that_fails_is_an_error(project, app):
    app.be_the_service(start="echo no such unit; exit 3")
    app.launch("--replace-service")
    error = project.json("stop", "app", expect=1)["error"]
    assert error["what"] == "the host's service is down: its `start` exited with status 3"
    assert project.json("ps")["servers"][0]["state"] == "down"


def test_a_start_command_that_fails_after_a_crash_is_not_called_a_success(project, app):
    app.be_the_service(start="exit 3")
    app.launch("--replace-service")
    app.get("/crash")
    await_end(project)
    wait_until(lambda: matches(project.home, ".local/**/start/exit.json"))
    assert "service is down: its `start` exited with status 3" in project.run("sync").stderr


def test_a_service_without_a_start_command_is_never_stopped(project, app):
    app.be_the_service(start=None)
    assert "`stop` and `start`" in app.launch("--replace-service", expect=2)["error"]["what"]
    assert who(app) == "service"


@pytest.mark.parametrize("remedy", [("stop", "app"), ("ab", "--stop")])
def test_the_service_is_not_forgotten_when_a_job_that_replaced_it_is_killed(project, app, remedy):
    app.be_the_service()
    kill_an_ab(project, "--replace-service")
    project.run(*remedy, expect=(0, 3))
    assert who(app) == "service"


def test_after_a_killed_job_the_old_stand_in_returns_and_still_owes_the_service(project, app):
    app.be_the_service()
    app.launch("--replace-service")
    kill_an_ab(project, "--replace")
    project.run("ab", "--stop", expect=3)
    assert who(app) == "first"
    project.run("stop", "app")
    assert who(app) == "service"


def test_a_lost_stand_in_does_not_start_the_service_beside_its_successor(project, app):
    app.be_the_service()
    lose(project, app.launch("--replace-service")["server"])
    Unruly(project, "other").launch("--replace-service")
    project.run("stop", "app")
    assert not app.get().ok
    project.run("stop", "other")
    assert who(app) == "service"


def test_a_service_that_may_be_loading_after_a_reboot_is_stopped_again(project, app):
    stops = project.folder / "stops"
    app.be_the_service(stop=f"echo stop >>{stops}; kill $(cat {project.folder}/service.pid)")
    server = app.launch("--replace-service")["server"]
    lose(project, server)
    rewrite_status(server, boot="an earlier one")
    app.launch("--replace-service")
    assert stops.read_text().split() == ["stop", "stop"]


def test_a_service_that_came_back_beside_its_stand_in_is_not_listed_as_replaced(project, app):
    app.be_the_service()
    Unruly(project, "other").launch("--replace-service")
    app.be_the_service()
    assert project.json("ps")["servers"][0]["state"] == "ready"


def lose(project, server):
    for pid in (supervisor(project), server["pid"]):
        os.kill(pid, signal.SIGKILL)


def kill_an_ab(project, consent):
    settings = ("--vary", "env.X=1,2", "--set", f"args.load-until={project.folder}/never")
    project.run("ab", "app", consent, "--detach", *settings)
    wait_until(lambda: any(server["run"] for server in project.json("ps")["servers"]))
    assert project.json("ps")["servers"][0]["state"] == "replaced"
    (job,) = (pid for pid, words in project.processes().items() if "agent.jobs" in words)
    os.kill(job, signal.SIGKILL)
    wait_until(lambda: "an `ab` of app was killed" in project.run("sync").stderr)
