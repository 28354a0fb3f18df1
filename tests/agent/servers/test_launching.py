import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from gpubench.agent.network import probe
from tests.rig.serving import llama_recipe
from tests.rig.unruly import Unruly, await_end, leftovers
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

AWKWARD = ['it\'s "quoted"', "$HOME `id` $(id)", "two\nlines\n", '{"a":  [1, 2.50]}', "~/x *", ""]


def test_llama_server_is_launched_used_and_stopped_over_ssh(remote_project, llama_server):
    project = remote_project
    url = llama_recipe(project, llama_server, env={"LLAMA_API_KEY": {"from_env": "KEY"}})
    server = project.json("launch", "llama.yaml", env={"KEY": "k3y-k3y"})["server"]
    assert (server["state"], server["url"]) == ("ready", url)

    project.disconnect()
    forward = project.start("forward", "llama", "--json")
    near = json.loads(forward.stdout.readline())["url"]
    body = '{"prompt": "a", "max_tokens": 5}'
    answer = probe.request(f"{near}/v1/completions", body, 60, api_key="k3y-k3y")
    assert near != url
    assert json.loads(answer.body)["usage"]["completion_tokens"] == 5
    forward.send_signal(signal.SIGINT)
    project.finish(forward, expect=130)

    assert "server is listening on" in project.run("logs", "llama").stdout
    assert project.json("ps")["servers"][0]["state"] == "ready"
    assert project.json("stop", "llama")["server"]["returncode"] == 0
    assert not leftovers(project)


def test_llama_server_with_a_damaged_model_is_reported_with_its_first_error(project, llama_server):
    llama_recipe(project, llama_server)
    (project.folder / "0.gguf").write_text("this is no model")
    result = project.json("launch", "llama.yaml", expect=1)
    # It logs from a thread, whose last lines are lost when it exits on a busy machine.
    was_logged = "invalid magic characters" in project.run("logs", "llama").stdout
    assert ("invalid magic characters" in result["error"]["what"]) == was_logged
    assert "exited with status 1" in result["error"]["what"]


def test_any_text_reaches_the_program_unchanged_and_again_when_run_by_hand(ssh_project):
    report = ssh_project.folder / "report.json"
    env = {f"V{number}": text for number, text in enumerate(AWKWARD)}
    app = Unruly(ssh_project, args={"report": report, "words": AWKWARD}, env=env)
    server = app.launch("--set", 'args.json={"x": "$y"}')["server"]
    seen = json.loads(report.read_text())
    assert seen["argv"][2:] == ["--words", *AWKWARD, "--json", '{"x": "$y"}']
    assert env.items() <= seen["env"].items()

    ssh_project.run("stop", "app")
    report.unlink()
    with subprocess.Popen([Path(server["folder"], "run.sh")], stdout=subprocess.DEVNULL) as by_hand:
        wait_until(lambda: app.get().ok)
        by_hand.kill()
    assert json.loads(report.read_text())["argv"] == seen["argv"]


def test_a_dry_run_shows_the_script_and_leaves_the_host_alone(ssh_project):
    Unruly(ssh_project, env={"TOKEN": {"from_env": "T"}}, requires=["unruly.py"])
    output = ssh_project.run("launch", "app", "--dry-run", env={"T": "hunter2"}).output
    assert "-IS -u unruly.py" in output
    assert "hunter2" not in output
    assert not ssh_project.dir.exists()
    assert not (ssh_project.home / ".local").exists()


def test_ctrl_c_stops_the_waiting_and_not_the_server(ssh_project):
    loaded = ssh_project.folder / "loaded"
    app = Unruly(ssh_project, args={"load-until": loaded})
    client = ssh_project.start("launch", "app")
    assert any("50% Completed | 4/8" in line for line in client.stderr)
    os.killpg(client.pid, signal.SIGINT)
    ssh_project.finish(client, expect=130)
    assert app.listed()["state"] == "starting"
    loaded.touch()
    wait_until(lambda: app.listed()["state"] == "ready")


def test_the_wait_goes_on_after_a_dropped_link(ssh_project):
    link, loaded = ssh_project.sshd.behind_link(), ssh_project.folder / "loaded"
    Unruly(ssh_project, args={"load-until": loaded})
    client = ssh_project.start("launch", "app")
    assert any("4/8" in line for line in client.stderr)
    link.cut()
    loaded.touch()
    assert "app is ready" in ssh_project.finish(client).stdout


def test_a_real_request_can_be_the_probe(project):
    works = project.folder / "works"
    ready = {"http": "/generate", "body": {"text": "hi"}}
    app = Unruly(project, args={"refuse-until": works}, ready=ready)
    assert app.launch("--no-wait")["server"]["state"] == "starting"
    wait_until(lambda: app.listed()["detail"] == "/generate: HTTP 500")
    assert app.get("/health").ok
    works.touch()
    wait_until(lambda: app.listed()["state"] == "ready")


def test_a_taken_port_is_refused_before_starting(project):
    app = Unruly(project)
    stranger = app.start_by_hand()
    error = app.launch("--force", "--replace", expect=4)["error"]
    assert f"port {app.port} is taken" in error["what"]
    assert f"pid {stranger.pid}" in error["what"]
    assert list(leftovers(project)) == [stranger.pid]


def test_a_stranger_that_takes_the_port_during_loading_is_never_taken_for_ready(project):
    loaded = project.folder / "loaded"
    app = Unruly(project, args={"load-until": loaded})
    client = project.start("launch", "app", "--json")
    assert any("4/8" in line for line in client.stderr)
    stranger = app.start_by_hand()
    wait_until(lambda: "not this server's" in app.listed()["detail"])
    loaded.touch()
    assert json.loads(project.finish(client, expect=1).stdout)["server"]["cause"] == "port"
    assert stranger.poll() is None


def test_a_port_that_one_of_ours_has_yet_to_bind_is_refused(project):
    app = Unruly(project, args={"load-until": project.folder / "never"})
    app.launch("--no-wait")
    error = app.launch("--set", "name=other", expect=4)["error"]
    assert error["what"] == f"port {app.port} belongs to the server app"


def test_two_launches_at_once_start_one_server(project):
    Unruly(project)
    clients = [project.start("launch", "app") for _ in range(3)]
    assert sorted(project.finish(client, None).returncode for client in clients) == [0, 4, 4]
    assert len(project.json("ps", "--all")["servers"]) == 1


def test_a_second_laptop_with_another_dir_sees_and_stops_the_same_server(ssh_project):
    app = Unruly(ssh_project)
    pid = app.launch()["server"]["pid"]
    other = ssh_project.folder / "other"
    other.mkdir()
    ssh_project.hosts(dir="~/elsewhere")
    (ssh_project.root / "hosts.yaml").rename(other / "hosts.yaml")
    assert ssh_project.json("ps", cwd=other)["servers"][0]["pid"] == pid
    assert ssh_project.json("stop", "app", cwd=other)["pids"] == [pid]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("command=[no-such-program]", "no-such-program, is not on the host"),
        ("command=[./unruly.py]", "cannot be executed"),
        ("command=[python, -m, no_such_module.main]", "has no module no_such_module"),
        ("requires=[/no/such/model]", "needs /no/such/model"),
        ("cwd=nowhere", "needs nowhere (`cwd`)"),
        ("cwd=~no-such-user/x", "(`cwd`)"),
        ("cwd=unruly.py", "`cwd` is not a folder"),
        ("gpus=0", "needs a GPU"),
    ],
)
def test_what_the_host_lacks_is_named_before_anything_starts(project, setting, words):
    assert words in Unruly(project).launch("--set", setting, expect=3)["error"]["what"]
    assert not list(project.home.glob(".local/**/run.sh"))


def test_a_program_needs_no_port(project):
    project.write("recipes/quiet.yaml", "command: sleep 600")
    project.write("recipes/loud.yaml", "command: echo up 1; sleep 600\nready: {log: 'up \\d$'}")
    project.write("recipes/brief.yaml", "command: echo done")
    states = [project.json("launch", n)["server"]["state"] for n in ("quiet", "loud", "brief")]
    assert states == ["ready", "ready", "exited"]
    assert "has no port" in project.run("forward", "quiet", expect=1).stderr


def test_a_script_may_leave_its_server_in_the_background(project):
    project.write("serve.sh", 'nohup python3 unruly.py "$@" &\necho started')
    app = Unruly(project, args={"worker": True}, command=None, script="serve.sh")
    assert app.launch()["server"]["state"] == "ready"
    project.run("stop", "app")
    assert not leftovers(project)


def test_a_script_may_outstay_its_servers_start_and_the_crash_is_still_recorded(project):
    project.write("serve.sh", "python3 unruly.py &\nuntil [ -e ~/go ]; do sleep .02; done")
    app = Unruly(project, command=None, script="serve.sh")
    app.launch()
    (project.home / "go").touch()
    wait_until(lambda: app.listed()["pid"] is None)
    assert app.get("/crash").ok
    await_end(project)
    assert (app.listed()["state"], app.listed()["returncode"]) == ("crashed", 1)


def test_the_hosts_env_and_setup_come_before_the_recipes(project):
    report = project.folder / "report.json"
    project.hosts(env={"A": "host", "B": "host"}, setup=['export C="$A!"'])
    Unruly(project, args={"report": report}, env={"B": "recipe"}).launch()
    seen = json.loads(report.read_text())["env"]
    assert [seen[name] for name in "ABC"] == ["host", "recipe", "host!"]


def test_a_recipe_gets_the_library_of_the_kernels_that_it_names(project, nvcc):
    project.hosts(arch="sm_120", cuda=str(nvcc.parents[1]), setup="export CUDA_VISIBLE_DEVICES=0")
    project.write("kernels/answer/answer.cpp", 'extern "C" int answer() { return N; }')
    for card in ("A", "B"):
        project.smi.add(name=card)
    saved = "{A: {values: {N: 41}}, B: {values: {N: 42}}}"
    project.write("kernels/tuned.yaml", f"format: 1\ntargets: {{answer: {saved}}}")
    load = "import ctypes, os; print(ctypes.CDLL(os.environ['GPUBENCH_LIB']).answer())"
    project.write("use.py", load)
    project.write("recipes/use.yaml", "script: use.py\nkernels: [answer]\ngpus: [1]")
    for _ in ("compiled", "from the cache"):
        project.run("launch", "use")
        await_end(project)
        assert project.run("logs", "use").stdout == "42\n"

    project.write("kernels/sound/sound.cpp", "int sound;")
    project.write("kernels/other/other.cpp", "no C++ at all")
    for _ in ("with sound compiled", "with sound from the cache"):
        assert "so other must build too" in project.run("launch", "use", expect=1).stderr

    project.write("CMakeLists.txt")
    project.write("kernels/build.yaml", "targets: {own: {cmake: .}, made: {make: 'true'}}")
    refused = project.run("launch", "use", "--set", "kernels=[made, own]", expect=2).stderr
    assert "a rollback does not undo" in refused
    assert "`kernels` names own" in refused


def test_the_recipe_that_init_writes_runs(project):
    project.run("init")
    port = Unruly(project).port
    url = project.json("launch", "hello", "--set", f"port={port}")["server"]["url"]
    assert "http.server" in probe.request(f"{url}/hello.yaml").body


def test_the_host_needs_no_more_than_python_3_9(ssh_project, python39):
    ssh_project.stub("python3", f'exec {python39} "$@"')
    app = Unruly(ssh_project, env={"T": {"from_env": "HOME"}})
    app.be_the_service()
    app.launch("--replace-service")
    assert any(words.startswith(str(python39)) for words in leftovers(ssh_project).values())
    app.launch("--replace", "--rollback", "--set", "args.fail=memory", expect=1)
    near = json.loads(ssh_project.start("forward", "app", "--json").stdout.readline())
    assert probe.request(near["url"], timeout_s=60).ok
    for command in (["ps"], ["logs", "app"], ["pull", "--server", "app"], ["stop", "app"]):
        ssh_project.run(*command)
