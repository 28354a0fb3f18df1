"""A server is let finish its requests, and nothing of it is left."""

import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpubench.agent.network import probe
from tests.rig.executables import BARE_PYTHON
from tests.rig.unruly import Unruly, await_end, leftovers, supervisor
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

WRAPPED = ["bash", "-c", f"{shlex.quote(BARE_PYTHON)} -IS -u unruly.py --drains | cat; echo over"]


@pytest.mark.parametrize(
    ("keys", "command", "supervised"),
    [
        ({}, ("stop", "app"), True),
        ({"command": WRAPPED}, ("launch", "app", "--replace"), True),
        ({"command": WRAPPED}, ("stop", "app"), False),
    ],
)
def test_a_request_in_flight_is_finished(project, keys, command, supervised):
    app = Unruly(project, args={"drains": True}, grace="5m", **keys)
    log = Path(app.launch()["server"]["folder"], "server.log")
    if not supervised:
        os.kill(supervisor(project), signal.SIGKILL)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(probe.request, f"{app.url}/slow", timeout_s=120)
        wait_until(lambda: "a slow request" in log.read_text())
        stopping = project.start(*command)
        wait_until(lambda: log.read_text().count("number of requests 1") > 3)
        (project.home / "finish").touch()
        assert reply.result().ok
    assert "warning" not in project.finish(stopping).stderr


def test_a_server_that_outlasts_its_grace_is_said_to_have_been_killed(project):
    Unruly(project, args={"deaf": True}).launch()
    for command in (["launch", "app", "--replace"], ["stop", "app"]):
        said = project.run(*command).stderr
        assert said.count("app was killed, as it had not finished after 0.3 s") == 1


def test_a_drain_that_was_asked_for_from_outside_is_an_exit_and_a_kill_is_not(project):
    app = Unruly(project, args={"drains": True})
    os.kill(app.launch()["server"]["pid"], signal.SIGTERM)
    await_end(project)
    assert "app exited: drained after a SIGTERM" in project.run("sync").stderr
    assert (app.listed()["state"], app.listed()["problem"]) == ("exited", None)
    os.kill(app.launch()["server"]["pid"], signal.SIGKILL)
    await_end(project)
    assert app.listed()["state"] == "crashed"


def test_a_worker_that_forks_away_after_its_supervisors_death_is_ended(project):
    app = Unruly(project)
    app.launch()
    os.kill(supervisor(project), signal.SIGKILL)
    app.get("/fork")
    wait_until(lambda: any("sglang::" in words for words in leftovers(project).values()))
    assert "2 processes ended, and none is left" in project.run("stop", "app").stdout
    assert not leftovers(project)


def test_without_the_mark_stop_does_not_claim_that_none_is_left(project):
    folder = Path(Unruly(project).launch()["server"]["folder"])
    os.kill(supervisor(project), signal.SIGKILL)
    next(folder.glob("marked@*")).unlink()
    result = project.run("stop", "app")
    assert "none is left" not in result.output
    assert "forked away cannot be found" in result.stderr
