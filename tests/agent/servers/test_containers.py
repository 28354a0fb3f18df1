"""On real Podman. `docker` here is Podman as the client of a daemon; Docker itself is never run."""

import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
import yaml

from gpubench.agent.network import probe
from tests.rig.executables import BARE_PYTHON
from tests.rig.paced_server import free_port
from tests.rig.podman import IMAGE, Podman
from tests.rig.unruly import await_end, supervisor
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

SERVER = """
    import http.server, os, signal, sys, threading, time

    def wait_for(name):
        while not os.path.exists(f"/signs/{name}"):
            time.sleep(0.05)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            print("asked for", self.path, flush=True)
            if self.path == "/die":
                print("RuntimeError: the weights are gone", flush=True)
                os._exit(3)
            if self.path == "/slow":
                wait_for("finish")
            self.send_response(200)
            self.end_headers()

    def drain(*_):
        print("draining", flush=True)
        threading.Thread(target=server.shutdown).start()

    print("loading on", os.environ.get("CUDA_VISIBLE_DEVICES"), file=sys.stderr, flush=True)
    wait_for("loaded")
    server = http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
    server.daemon_threads = False
    if "drains" in sys.argv:
        signal.signal(signal.SIGTERM, drain)
    server.serve_forever()
    server.server_close()
"""


@pytest.fixture(scope="module")
def engine():
    with closing(Podman()) as podman:
        yield podman


class Boxed:
    """The recipe `app`, on a host whose `setup` chooses the engine."""

    def __init__(self, project, engine):
        self.project, self.engine, self.port = project, engine, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.signs = project.folder / "signs"
        self.signs.mkdir()
        (self.signs / "server.py").write_text(project.write("server.py", SERVER).read_text())
        (self.signs / "loaded").touch()
        project.stub("docker", 'exec podman --url "${TEST_ENGINE:?}" "$@"')
        project.hosts(env=engine.env, setup=f"export TEST_ENGINE={engine.url}")

    def line(self, client, options="", published=False, inner="{}", host="0.0.0.0"):
        network, address = "--network host", f"127.0.0.1 {self.port}"
        if published:
            network, address = f"--network slirp4netns -p 127.0.0.1:{self.port}:80", f"{host} 80"
        server = inner.format(f"{BARE_PYTHON} -IS /signs/server.py {address}")
        mounts = f"{self.engine.mounts} -v {self.signs}:/signs"
        return f"{client} run {options} {network} {mounts} {IMAGE} {server}"

    def recipe(self, **keys):
        recipe = {"port": self.port, "grace": "5m", "ready": {"timeout": "5m"}, **keys}
        self.project.write("recipes/app.yaml", yaml.safe_dump(recipe))

    def launch(self, *options, **keys):
        self.recipe(**keys)
        self.server = self.project.json("launch", "app", *options)["server"]

    def listed(self):
        (server,) = self.project.json("ps")["servers"]
        return server

    def await_log(self, text):
        wait_until(lambda: text in Path(self.server["folder"], "server.log").read_text(), text)

    def stop(self, *options, left=()):
        done = self.project.run("stop", "app", *options)
        assert self.engine.names() == list(left)
        wait_until(lambda: not self.project.processes(), "the launch's processes to end")
        return done


@pytest.fixture
def app(project, engine):
    yield Boxed(project, engine)
    engine.clear()


def test_a_published_port_is_ready_only_once_the_server_behind_it_listens(app):
    (app.signs / "loaded").unlink()
    app.launch("--no-wait", command=app.line("docker", "--rm -it", published=True))
    wait_until(lambda: "nothing listens on port 80 in the container" in app.listed()["detail"])
    (app.signs / "loaded").touch()
    wait_until(lambda: app.listed()["state"] == "ready")
    assert probe.request(f"{app.url}/hello").ok
    app.await_log("asked for /hello\n")
    # It is its container's first process, which would ignore TERM for all of its grace.
    assert "warning" not in app.stop().stderr


def test_a_server_on_its_containers_own_loopback_is_told_of_that(app):
    app.launch("--no-wait", command=app.line("podman", published=True, host="127.0.0.1"))
    wait_until(lambda: "have the server listen on 0.0.0.0" in app.listed()["detail"])
    app.stop()


@pytest.mark.parametrize(
    ("client", "options", "inner"),
    [
        ("docker", "-d", "{} drains"),
        ("podman", "", "sh -c '{} drains; echo over'"),
        ("podman", "", "bash -c 'trap date EXIT; {} drains; echo over'"),  # bash then catches TERM
    ],
)
def test_a_request_in_flight_is_finished_and_its_name_is_free_for_the_next(
    app, client, options, inner
):
    line = app.line(client, f"{options} --name mine", inner=inner)
    app.project.write("serve.sh", f"set -e\n{line}\n")
    app.launch(script="serve.sh")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(probe.request, f"{app.url}/slow", timeout_s=300)
        app.await_log("asked for /slow")
        replaces = client == "docker"  # one start more for each would show nothing new
        ending = app.project.start(
            *(("launch", "app", "--replace") if replaces else ("stop", "app"))
        )
        app.await_log("draining")
        (app.signs / "finish").touch()
        assert reply.result().ok
    assert "warning" not in app.project.finish(ending).stderr
    assert app.engine.names() == (["mine"] if replaces else [])
    if replaces:
        app.stop()


@pytest.mark.parametrize(("options", "verb"), [("", "run"), ("-d --rm", "run"), ("", "create")])
def test_a_death_is_reported_with_its_cause_and_status(app, options, verb):
    line = app.line("docker", options).replace(" run ", f" {verb} ", 1)
    app.launch(command=line if verb == "run" else f"docker start $({line})")
    probe.request(f"{app.url}/die")
    await_end(app.project)
    server = app.listed()
    assert (server["state"], server["returncode"]) == ("crashed", 3)
    assert server["detail"].startswith("RuntimeError: the weights are gone")
    wait_until(lambda: not app.engine.names())


def test_a_detached_container_that_dies_at_once_ends_the_script_that_waits_for_it(app):
    run = app.line("docker", "-d --restart always", inner="sh -c 'echo Error: no model; exit 2'")
    app.recipe(command=f"{run}; while sleep 1; do :; done")
    error = app.project.json("launch", "app", expect=1)["error"]
    assert error["what"].startswith("Error: no model (app exited with status 2")


def test_it_is_gone_after_stop_though_every_process_of_the_launch_was_killed(app):
    app.launch(command=app.line("docker", "--name mine", published=True))
    for pid in [supervisor(app.project), *app.project.processes()]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not app.project.processes())
    assert probe.request(app.url).ok
    assert app.listed()["state"] == "ready"
    assert "already running" in app.project.run("launch", "app", expect=4).stderr
    app.stop()
    assert app.listed()["state"] == "stopped"


def test_a_stranger_with_its_name_is_left_alone(app):
    app.engine.run(*shlex.split(app.line("", "-d --name mine", inner="sleep 600")))
    entering = "docker start mine; docker exec -d mine sleep 600; docker start -a mine"
    app.recipe(command=f"{entering}; {app.line('docker', '--name mine')}")
    assert "a container that it did not start" in app.project.run("launch", "app", expect=1).stderr
    log = app.project.run("logs", "app").stdout
    assert "mine runs already" in log
    assert "already in use" in log
    assert "can neither follow nor stop" in app.stop(left=["mine"]).stderr
    assert app.engine.run("ps", "--format={{.Names}}") == "mine\n"


def test_a_container_that_was_there_is_stopped_but_kept_and_a_server_may_enter_it(app):
    idle = app.line(
        "", "--name mine", inner="sh -c 'echo alive; [ -e /again ] && sleep 600; >/again'"
    )
    app.engine.run(*shlex.split(idle))
    server = f"{BARE_PYTHON} -IS /signs/server.py 127.0.0.1 {app.port} drains"
    app.launch(command=f"docker start mine && docker exec -it mine {server}")
    app.await_log("alive")
    (record,) = Path(app.server["folder"]).glob("containers/*.json")
    noted = record.read_bytes()
    assert "warning" not in app.stop(left=["mine"]).stderr
    assert app.engine.run("ps", "--quiet") == ""
    log = Path(app.server["folder"], "server.log").read_text()
    assert (log.count("alive"), log.count("draining")) == (1, 1)

    record.write_bytes(noted)  # as a killed supervisor leaves it, before someone else's start
    app.engine.run("start", "mine")
    app.stop(left=["mine"])
    assert app.engine.run("ps", "--format={{.Names}}") == "mine\n"


def test_of_composes_containers_only_those_that_it_has_started_are_ended(app):
    """As Compose does, the stand-in makes and starts a container, and lists the project's."""
    app.engine.run(*shlex.split(app.line("", "-d --name database", inner="sleep 600")))
    create = app.line("docker", "--name llm").replace(" run ", " create ", 1)
    cases = f"ps) docker ps --all --quiet ;; up) {create} && docker start llm ;;"
    app.project.stub("docker-compose", f"case $1 in {cases} esac")
    app.launch(command="docker-compose up -d")
    app.await_log("loading on")
    assert "warning" not in app.stop(left=["database"]).stderr
    assert app.engine.run("ps", "--format={{.Names}}") == "database\n"


def test_a_client_may_be_named_by_its_full_path_and_is_killed_after_its_grace(app):
    client = f"{app.engine.program} --url {app.engine.url}"
    app.launch(command=shlex.split(app.line(client, "-d", inner="{} drains")))
    with ThreadPoolExecutor() as pool:
        pool.submit(probe.request, f"{app.url}/slow", timeout_s=300)
        app.await_log("asked for /slow")
        assert "app was killed" in app.stop("--grace", "1s").stderr


def test_a_script_that_passes_the_stubs_by_has_podmans_container_followed(app):
    app.project.write("serve.sh", app.line(app.engine.program, "-d --name mine", published=True))
    app.launch(script="serve.sh")
    app.await_log("loading on")
    assert "warning" not in app.stop().stderr


def test_a_daemons_container_that_has_no_label_is_told_of_and_left(app):
    client = f"{app.engine.program} --url {app.engine.url}"
    app.project.write("serve.sh", app.line(client, "--name mine --sig-proxy=false"))
    app.launch("--no-wait", script="serve.sh")
    app.await_log("loading on")
    assert "can neither follow nor stop" in app.listed()["detail"]
    done = app.stop(left=["mine"])
    assert "can neither follow nor stop" in done.stderr
    assert "none is left" not in done.stdout


def test_an_engine_that_does_not_answer_fails_the_stop_until_it_does(app):
    app.launch(command=app.line("docker", "-d"))
    working = (app.project.bin / "docker").read_text()
    app.project.stub("docker", "echo cannot connect to the daemon >&2; exit 1")
    error = app.project.json("stop", "app", expect=3)["error"]
    assert "may be left" in error["what"]
    assert error["evidence"] == "cannot connect to the daemon"
    app.project.stub("docker", working)
    app.stop()


def test_all_gpus_means_those_of_the_recipe_and_secrets_are_in_no_record(app):
    app.project.smi.add()
    card = app.project.smi.add()
    remove_gpus = 'for a; do shift; [ "$a" = --gpus=all ] || set -- "$@" "$a"; done'
    app.project.stub("docker", f'{remove_gpus}; exec podman --url "${{TEST_ENGINE:?}}" "$@"')
    app.project.env["TOKEN"] = "hf_very_secret"
    env = {"HF_TOKEN": {"from_env": "TOKEN"}}
    app.launch(command=app.line("docker", "--gpus=all -e HF_TOKEN"), gpus=[1], env=env)
    app.await_log(f"loading on {card}\n")
    (record,) = Path(app.server["folder"]).glob("containers/*.json")
    assert "hf_very_secret" not in record.read_text()
    app.stop()
