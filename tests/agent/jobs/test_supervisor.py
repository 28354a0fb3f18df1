"""However a command ends, its job ends with it. benchmarks/clean_up.py measures how soon."""

import os
import signal
from pathlib import Path

import pytest

from tests.rig import stubborn
from tests.rig.stubborn import FAULTS
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc")


def assert_recovered(project):
    wait_until(lambda: not stubborn.on_host(project), "the host to be left alone")
    project.write("stubborn", "#!/bin/sh\necho mended")
    assert "mended" in project.run("test").output


def statuses(project):
    return sorted(run["status"] for run in project.json("runs")["runs"])


def test_ctrl_c_ends_the_job_before_the_command_exits_and_stores_what_it_printed(any_project):
    client = stubborn.start(any_project)
    assert len(stubborn.workers(any_project)) == 2

    FAULTS["Ctrl-C"](any_project, client)

    any_project.finish(client, expect=130)
    assert not stubborn.workers(any_project)
    shown = any_project.json("show", expect=None)
    assert shown["run"]["status"] == "interrupted"
    (process,) = shown["run"]["hosts"][0]["revisions"][0]["processes"]
    assert "the worker has detached" in Path(shown["folder"], process["log"]).read_text()
    assert_recovered(any_project)


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("killed client", -signal.SIGKILL, ""),
        ("killed agent", 3, "connection to the host was lost"),
        ("killed supervisor", 3, "supervisor ended without recording a result"),
    ],
)
def test_a_job_ends_when_any_part_of_its_command_is_killed(any_project, fault, status, words):
    client = stubborn.start(any_project)
    FAULTS[fault](any_project, client)
    assert words in any_project.finish(client, expect=status).stderr
    assert_recovered(any_project)


def test_a_job_ends_when_its_link_breaks_and_pull_fetches_what_there_is(remote_project):
    link = remote_project.sshd.behind_link()
    client = stubborn.start(remote_project)
    link.cut()
    assert "gpubench pull" in remote_project.finish(client, expect=3).stderr
    assert_recovered(remote_project)
    remote_project.run("pull")
    assert statuses(remote_project) == ["interrupted", "passed"]


def test_both_ends_give_up_on_a_frozen_link(make_project):
    """Both transports in one test, since this has to sit out the real time limit."""
    projects = [make_project("openssh"), make_project("fabric")]
    links = [project.sshd.behind_link() for project in projects]
    clients = [stubborn.start(project) for project in projects]
    for link in links:
        link.freeze()
    for project, link, client in zip(projects, links, clients, strict=True):
        project.finish(client, expect=3, timeout_s=120)
        wait_until(lambda project=project: not stubborn.on_host(project), "the job to end")
        link.thaw()
        assert_recovered(project)


def test_ctrl_c_does_not_wait_for_ever_on_a_frozen_link(ssh_project):
    link = ssh_project.sshd.behind_link()
    client = stubborn.start(ssh_project)
    link.freeze()
    FAULTS["Ctrl-C"](ssh_project, client)
    ssh_project.finish(client, expect=130)


def test_a_detached_job_outlives_its_command_and_its_connection(ssh_project):
    ssh_project.finish(stubborn.start(ssh_project, "--detach"))
    ssh_project.disconnect()
    assert len(ssh_project.json("pull")["running"]) == 1
    assert len(stubborn.workers(ssh_project)) == 2

    running = stubborn.on_host(ssh_project).items()
    (supervisor,) = (pid for pid, words in running if "gpubench.agent.jobs" in words)
    os.kill(supervisor, signal.SIGTERM)

    wait_until(lambda: not stubborn.on_host(ssh_project), "the job to end")
    assert len(ssh_project.json("pull")["runs"]) == 1


def test_ending_a_job_spares_another_on_the_same_host(project):
    bystander = project.start("exec", "--", "sh", "-c", "echo; until [ -e go ]; do sleep 0.1; done")
    bystander.stdout.readline()
    client = stubborn.start(project)
    FAULTS["Ctrl-C"](project, client)
    project.finish(client, expect=130)
    (project.dir / "go").touch()
    project.finish(bystander, expect=0)


def test_a_supervisor_that_stood_by_for_a_job_that_never_came_exits(ssh_project):
    ssh_project.run("exec", "--", "true")
    ssh_project.run("build", "--no-such-option", expect=2)
    ssh_project.run("exec", "--dry-run", "--", "true")
    wait_until(lambda: not stubborn.on_host(ssh_project), "the host to be left alone")


def test_ps_lists_a_detached_run_and_stop_ends_and_stores_it(project):
    project.finish(stubborn.start(project, "--detach"))
    (run,) = (each["id"] for each in project.json("ps")["runs"])
    assert run in project.run("stop", run[-2:], expect=2).stderr
    assert "would stop gpubench test" in project.run("stop", run, "--dry-run").stdout
    assert len(stubborn.workers(project)) == 2

    assert f"stored as run {run}: interrupted" in project.run("stop", run[-6:]).stdout
    assert not stubborn.workers(project)
    assert project.json("ps")["runs"] == []
