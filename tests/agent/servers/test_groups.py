import json
import os
import signal
from pathlib import Path

import pytest

from gpubench.agent.network import probe
from tests.rig.groups import Group
from tests.rig.serving import SHORT, TRACE
from tests.rig.unruly import Unruly
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

RELAY = """
import os, select, socket, socketserver, sys

class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        ends = [self.request, socket.create_connection(("127.0.0.1", int(sys.argv[1])))]
        while data := (source := select.select(ends, [], [])[0][0]).recv(1 << 16):
            ends[source is ends[0]].sendall(data)

address = ("127.0.0.1", int(os.environ["GPUBENCH_PORT"]))
socketserver.ThreadingTCPServer(address, Relay).serve_forever()
"""


def await_nothing_left(project):
    wait_until(lambda: not project.processes(), "every process of the group to end")


def status_of(server):
    return json.loads(Path(server["folder"], "status.json").read_text())


def test_members_start_side_by_side_and_in_order_and_stop_in_reverse(project):
    gate = project.folder / "loaded"
    loading = {"args": {"load-until": str(gate)}, "env": {"KEY": {"from_env": "SECRET"}}}
    telling = 'echo "key $KEY"; echo made > "$GPUBENCH_OUT/note"; exec python3 unruly.py "$@"'
    group = Group(project, prefill=loading | {"command": telling})
    project.env["SECRET"] = "ab\ncd"
    group.launch("--no-wait")
    wait_until(lambda: group.states() == ["starting", "starting", "ready", "starting"])
    assert group.listed()["pd/router"]["detail"] == "waiting for pd/prefill"
    taken = Unruly(project, port=group.ports["router"]).launch(expect=4)
    assert "belongs to the server pd/router" in taken["error"]["what"]

    gate.touch()
    wait_until(lambda: group.states() == ["ready"] * 4)
    whole, prefill, decode, router = group.listed().values()
    assert whole["started"] <= prefill["started"] < status_of(prefill)["ready"] <= router["started"]
    assert (whole["url"], whole["front"]) == (router["url"], "pd/router")
    forwarding = project.start("forward", "pd", "--port", 0)
    assert probe.request(forwarding.stdout.readline().split()[3] + "/v1/models").ok

    assert "`gpubench stop pd`" in project.run("stop", "pd/decode", expect=2).stderr
    assert "3 processes ended, and none is left" in project.run("stop", "pd").stdout
    asked = Path(decode["folder"], "stop.json").stat().st_mtime
    assert status_of(router)["end"]["time"] <= asked + 0.02  # a file's clock is coarse
    merged = project.run("logs", "pd").stdout.splitlines()
    assert "prefill | key ***" in merged
    own = project.run("logs", "pd/decode").stdout.splitlines()
    assert own
    assert [line for line in merged if line.startswith("decode")] == [f"decode  | {x}" for x in own]
    project.run("pull", "--server", "pd", "--to", "got")
    assert (project.root / "got/pd/1/out/prefill/note").read_text() == "made\n"


def test_a_group_is_checked_as_one_before_anything_stops(project):
    project.smi.add()
    group = Group(project, prefill={"gpus": [0], "memory": "50GiB"})
    pid = group.launch()["members"][0]["pid"]
    sharing = ("--set", "decode.gpus=0", "--set")
    stranger = Unruly(project, "stranger")
    stranger.launch()
    for flags, status, cause in [
        ((*sharing, "decode.memory=50GiB"), 4, "50.0 GiB and pd/decode 50.0 GiB on GPU 0"),
        (("--set", f"decode.port={stranger.port}"), 4, "belongs to the server stranger"),
        (("--set", "router.requires=/no/model"), 3, "pd/router needs /no/model"),
    ]:
        assert cause in group.launch("--replace", *flags, expect=status)["error"]["what"]
    preview = group.launch("--replace", "--dry-run", *sharing, "decode.memory=20GiB")
    assert (preview["stops"], preview["script"].count("\nexec ")) == (["pd (launch 1)"], 3)
    assert group.listed()["pd/prefill"]["pid"] == pid


def test_a_member_that_fails_takes_the_rest_down_and_is_named(project):
    group = Group(project, prefill={"args": {"worker": True}}, decode={"args": {"fail": "memory"}})
    result = group.launch(expect=1)
    assert "out of memory" in result["error"]["what"]
    assert "(pd/decode exited" in result["error"]["what"]
    assert [member["state"] for member in result["members"]] == ["stopped", "crashed", "stopped"]
    assert result["members"][2]["started"] is None
    await_nothing_left(project)


def test_without_the_laptop_a_group_is_replaced_and_rolled_back_as_one(ssh_project):
    project, group = ssh_project, Group(ssh_project)
    project.write("who.txt", "first")
    group.launch()
    project.write("who.txt", "second")
    gate = project.folder / "loaded"
    failing = (f"--set=decode.args.load-until={gate}", "--set=decode.args.fail=memory")
    client = project.start("launch", "pd", "--replace", "--rollback", *failing)
    wait_until(lambda: any(project.home.glob(".local/state/gpubench/*/servers/pd/2/members/*")))
    os.killpg(client.pid, signal.SIGKILL)
    project.disconnect()
    gate.touch()

    for member in ("prefill", "decode"):
        url = f"http://127.0.0.1:{group.ports[member]}/who.txt"
        wait_until(lambda url=url: probe.request(url).body == "first", "the old code", 300)
    wait_until(lambda: group.states() == ["ready"] * 4)
    assert (group.listed()["pd"]["launch"], group.listed()["pd"]["restores"]) == (3, 1)


def test_the_service_comes_back_when_a_member_dies(project):
    service = Unruly(project, "unused")
    service.be_the_service()
    group = Group(project, decode={"port": service.port})
    os.kill(group.launch("--replace-service")["members"][0]["pid"], signal.SIGKILL)
    wait_until(lambda: service.get("/who.txt").body == "service", "the service")
    assert "pd/prefill was killed by SIGKILL" in group.listed()["pd"]["problem"]["what"]


@pytest.mark.parametrize("supervised", [True, False])
def test_a_member_that_dies_under_load_ends_it_with_that_cause(project, supervised):
    """The front's requests would take an hour."""
    journal = project.folder / "requests.jsonl"
    group = Group(project, router={"args": {"tpot-ms": 30_000, "journal": str(journal)}})
    launched = group.launch()
    if not supervised:
        (pid,) = (p for p, words in project.processes().items() if words.endswith("p:supervise"))
        os.kill(pid, signal.SIGKILL)
    load = project.start("load", "pd", "--warmup", 0)
    wait_until(lambda: journal.exists() and journal.read_text(), "its first request")
    os.kill(launched["members"][1]["pid"], signal.SIGKILL)
    assert "pd/decode was killed by SIGKILL" in project.finish(load, 1, timeout_s=120).stderr
    project.run("stop", "pd")
    await_nothing_left(project)


def test_a_group_becomes_ready_though_its_supervisor_is_killed_while_it_starts(project):
    gate = project.folder / "gate"
    group = Group(project, decode={"args": {"load-until": str(gate)}})
    group.launch("--no-wait")
    (pid,) = (p for p, words in project.processes().items() if words.endswith("p:supervise"))
    os.kill(pid, signal.SIGKILL)
    gate.touch()
    wait_until(lambda: group.states() == ["ready"] * 4, "the group to be ready")
    assert group.listed()["pd"]["url"].endswith(f":{group.ports['router']}")


def test_ab_varies_a_member_and_puts_the_running_group_back(project):
    group = Group(project)
    group.launch()
    vary = ("--vary", "decode.args.fail=null,memory", "--replace", "--repeats", 1, "--answers", 0)
    result = project.json("ab", "pd", *vary, *SHORT, expect=1)
    good, bad = (each["trials"][0] for each in result["run"]["serving"]["settings"])
    assert len(good["measurements"][0]["samples"]) == 4
    assert "(pd/decode exited" in bad["problem"]["what"]
    assert (group.states(), group.listed()["pd"]["restores"]) == (["ready"] * 4, 1)


def test_profile_traces_the_engines_while_the_front_takes_the_load(project):
    """This front passes everything to `decode`, so `prefill` takes no step."""
    command = ["python3", "paced_server.py"]
    engine = {"recipe": None, "engine": "sglang", "command": command, "args": {"trace": str(TRACE)}}
    group = Group(project, prefill=engine, decode=engine)
    project.write("relay.py", RELAY)
    group.launch(f"--set=router.command=[python3, relay.py, {group.ports['decode']}]")
    for name in ("pd", "pd/decode"):
        result = project.run("profile", name, "--output-len", 2, "--json")
        serving = json.loads(result.stdout)["run"]["serving"]
        assert [Path(trace["file"]).name[:7] for trace in serving["traces"]] == ["decode-"] * 2
        assert ("prefill wrote no trace" in result.stderr) == (name == "pd")
        assert serving["settings"][0]["trials"][0]["url"].endswith(f":{group.ports['router']}")
    (setting,) = project.json("load", "pd/prefill", *SHORT)["run"]["serving"]["settings"]
    assert setting["trials"][0]["url"].endswith(f":{group.ports['prefill']}")
