"""gpubench against SGLang 0.5.11, over SSH. The tests that end the server come last."""

import os
import signal

from tests.rig.benches import read_until
from tests.rig.serving import SHORT
from tests.rig.sglang import PATIENCE_S
from tests.rig.waiting import wait_until

VERSIONS = {"sglang": "0.5.11", "torch": "2.11.0", "sglang-kernel": "0.4.2"}


def trials(result):
    return [trial for each in result["run"]["serving"]["settings"] for trial in each["trials"]]


def tokens(trial):
    return [sample["output_tokens"] for sample in trial["measurements"][0]["samples"]]


def test_it_is_launched_and_listed_with_its_versions_and_without_generating(running):
    assert running.server["versions"].items() >= VERSIONS.items()
    prefills = running.log.read_text().count("Prefill batch")
    wait_until(lambda: running.listed()["state"] == "ready")
    assert running.log.read_text().count("Prefill batch") == prefills
    assert running.key not in running.project.run("logs", "sglang", "--tail", "all").output


def test_a_load_gets_the_tokens_that_it_asks_for(running):
    (trial,) = trials(running.project.json("load", "sglang", *SHORT))
    assert tokens(trial) == [8] * 4
    assert trial["versions"].items() >= VERSIONS.items()
    assert '"POST /v1/tokenize HTTP/1.1" 200' in running.log.read_text()


def test_a_load_on_the_service_takes_its_key_and_records_its_versions(neighbour):
    (trial,) = trials(neighbour.json("load", "service", "--force", *SHORT))
    assert tokens(trial) == [8] * 4
    assert trial["versions"].items() >= VERSIONS.items()


def test_a_profile_is_pulled_and_one_of_someone_elses_is_left_alone(running, neighbour, tmp_path):
    profile = ("profile", "service", "--force", "--output-len", 2, "--input-len", 8)
    running.post("/start_profile", output_dir=str(tmp_path), with_stack=False).close()
    assert "did not start its profiler" in neighbour.run(*profile, expect=1).stderr
    assert not list(tmp_path.glob("*.gz"))
    running.post("/stop_profile").close()
    assert list(tmp_path.glob("*.gz"))

    result = neighbour.json(*profile, expect=1)
    assert result["error"]["what"] == "the trace holds no work of a GPU"
    assert len(result["run"]["serving"]["traces"]) == 1


def test_when_idle_waits_for_a_request_to_end(running, neighbour):
    neighbour.run("sync")
    with running.generate(2000):
        job = neighbour.start("test", "--when-idle")
        read_until(job, "the service has 1 request in flight")
        assert not (neighbour.home / "ran").exists()
    assert "may start amid them" not in neighbour.finish(job).output


def test_a_stopped_scheduler_ends_a_test_refuses_the_next_and_shows_in_ps(running, neighbour):
    (neighbour.home / "hold").touch()
    under_way = neighbour.start("test")
    wait_until((neighbour.home / "ran").exists, "the test to start", PATIENCE_S)
    with running.scheduler_stopped():
        late = neighbour.start("test")
        listings = [project.start("ps") for project in (neighbour, running.project)]
        assert "stopped, because the service is not" in neighbour.finish(under_way, 4).stderr
        assert "so nothing was started" in neighbour.finish(late, 4).stderr
        for listing in listings:
            shown = neighbour.finish(listing).stdout
            assert "unhealthy" in shown
            assert "its scheduler gave no answer for 30 s" in shown
    wait_until(lambda: running.listed()["state"] == "ready")


def test_stop_lets_a_request_finish(running):
    with running.generate(100) as stream:
        with running.scheduler_stopped():  # so that the request outlasts the command's start
            stop = running.project.start("stop", "sglang")
            running.await_log("Remaining number of requests 1")
        rest = stream.read()
    assert b'"completion_tokens":100' in rest
    assert "none is left" in running.project.finish(stop).stdout
    assert not running.pids("sglang")


def test_a_term_from_outside_is_an_exit(running):
    (top,) = running.pids("-m sglang.launch_server")
    os.kill(top, signal.SIGTERM)
    running.await_end()
    assert (running.listed()["state"], running.listed()["cause"]) == ("exited", "drained")


def test_the_death_of_its_scheduler_is_a_crash_that_leaves_nothing(running):
    (scheduler,) = running.pids("sglang::scheduler")
    os.kill(scheduler, signal.SIGKILL)
    running.await_end()
    assert "SIGKILL" in running.project.run("sync").stderr
    assert running.listed()["state"] == "crashed"
    assert not running.pids("sglang")


def test_a_wrong_argument_is_named_as_the_cause(sglang):
    wrong = ("--set", "args.schedule-policy=no-such-policy", "--replace")
    result = sglang.project.json("launch", "sglang", *wrong, expect=1)
    assert "invalid choice: 'no-such-policy'" in result["error"]["what"]
