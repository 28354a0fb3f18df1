import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from gpubench.agent.network import probe
from tests.rig.benches import Gate, read_until
from tests.rig.serving import SHORT, llama_recipe, paced_recipe
from tests.rig.stubborn import PRINT_SUPERVISOR
from tests.rig.unruly import Unruly
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

QUICK = (*SHORT, "--repeats", 2, "--answers", 0)


def states(project):
    return {server["name"]: server["state"] for server in project.json("ps")["servers"]}


def rounds(result):
    return [variant["rounds"] for variant in result["serving"]["variants"]]


def held_at_variant_b(project, *options):
    """Starts a run whose command notes each variant, and waits in `b` while a file exists.

    That file holds the process id of the run's supervisor.
    """
    hold, noted = project.folder / "hold", project.folder / "noted"
    hold.touch()
    noted.touch()
    command = f"""[ -e {hold} ] && {PRINT_SUPERVISOR} >{hold}; echo $GPUBENCH_VARIANT >>{noted}
        while [ $GPUBENCH_VARIANT = env.V=b ] && [ -e {hold} ]; do sleep 0.05; done"""
    vary = ("--vary", "env.V=a,b,c", "--repeats", 1)
    process = project.start("ab", "paced.yaml", *vary, "--run", command, *options)
    wait_until(lambda: "=b" in noted.read_text() or process.poll(), "variant b")
    return process, hold, lambda: re.findall("=(.)", noted.read_text())


def test_real_llama_servers_are_compared_over_ssh_and_a_crash_is_a_row(ssh_project, llama_server):
    other = ssh_project.folder / "1.gguf"
    variants = {
        "usual": {},
        "broken": {"args": {"cache-type-k": "fp8"}},
        "other weights": {"args": {"model": str(other)}},
        "unrelated": {"env": {"X": 1}},
    }
    llama_recipe(ssh_project, llama_server, variants=variants)
    result = ssh_project.run("ab", "llama.yaml", *SHORT, "--repeats", 2, "--answers", 3, expect=1)
    found = ssh_project.json("show")["serving"]

    assert result.stderr.index("4 launches of 4 variants") < result.stderr.index("usual, round 1")
    assert re.search(r"^broken +failed$(?s:.*)^broken: .*Unsupported cache", result.stdout, re.M)
    assert [f["total_output_tokens"] for f in found["levels"]] == [2 * 4 * 8] * 3
    assert [bool(v["startup_s"]) for v in found["variants"]] == [True, False, True, True]
    rates = [r for r in found["ratios"] if r["figure"] == "output_throughput"]
    assert [r["low"] < r["ratio"] < r["high"] for r in rates[1:]] == [True, True]
    alone = {a["variant"]: a["same"] for a in found["answers"] if a["condition"] == "alone"}
    assert alone == {"usual": 3, "other weights": 0, "unrelated": 3}
    assert not any("llama-server" in command for command in ssh_project.processes().values())
    assert {row["variant"] for row in ssh_project.json("compare", "last", "last")["rows"]} == {
        *variants
    }


def test_another_process_on_the_servers_card_is_warned_of_once(project):
    project.smi.add()
    project.smi.add()
    project.smi.tenant(1, 4_000_001)
    paced_recipe(project, memory="1GiB", gpus=[0])
    assert "is shared" not in project.run("ab", "paced.yaml", "--vary", "env.V=a,b", *QUICK).output
    done = project.run("ab", "paced.yaml", "--vary", "gpus=[0],[1],[1]", *QUICK)
    warning = "GPU 1 is shared: other processes' work affects the figures"
    assert done.stderr.count(warning) == 1
    assert warning in project.run("show").stdout


@pytest.mark.parametrize("card", [0, 1], ids=["first", "last"])
def test_a_process_that_arrives_during_a_variants_measurement_is_warned_of(project, card):
    project.smi.add()
    project.smi.add()
    paced_recipe(project, memory="1GiB", variants={f"on{n}": {"gpus": [n]} for n in (0, 1)})
    gate = Gate(project)
    command = f"if [ $GPUBENCH_VARIANT = on{card} ]; then {gate.line}; fi"
    process = project.start("ab", "paced.yaml", "--repeats", 1, "--run", command, "--json")
    gate.wait()
    project.smi.tenant(card, 4_000_001)
    gate.open()
    (warning,) = json.loads(project.finish(process).stdout)["run"]["hosts"][0]["warnings"]
    assert warning == f"GPU {card} is shared: other processes' work affects the figures"


def test_rounds_alternate_and_give_a_ratio_with_its_interval(project):
    paced_recipe(project, {"ttft-ms": 30})
    load = (*QUICK, "--concurrency", 4, "--rounds", 3)
    result = project.run("ab", "paced.yaml", "--vary", "args.tpot-ms=1,40", *load)
    assert re.findall(r"tpot-ms=(\d+), round", result.stderr) == ["1", "40", "40", "1", "1", "40"]
    # A busy machine may leave the verdict unsure; results/test_serving.py pins those down.
    assert re.search(
        r"^tpot-ms=40 .* 0\.\d{3} +0\.\d+–[\d.]+ +(slower|unsure)", result.stdout, re.M
    )


def test_corruption_that_shows_only_under_load_is_found_where_it_starts(project):
    paced_recipe(project, {"ttft-ms": 50})
    vary = ("--vary", "args.corrupt=never,under-load")
    output = project.run("ab", "paced.yaml", *vary, *QUICK, "--answers", 2).stdout
    assert re.findall(r"^(?:corrupt=(.+?))? +(alone|under load) +(\d/2)", output, re.MULTILINE) == [
        ("never (itself)", "alone", "2/2"),
        ("", "under load", "2/2"),
        ("under-load", "alone", "2/2"),
        ("", "under load", "0/2"),
    ]
    assert "prompt 1, character 16, after ' la la la la la': ' la la" in output
    assert set(re.findall(r"^corrupt=(\S+) .*other answers", output, re.M)) == {"under-load"}


def test_variants_that_die_loading_or_under_load_have_their_causes_and_no_secret(project):
    paced_recipe(
        project, env={"PACED_KEY": {"from_env": "KEY"}}, args={"api-key": {"from_env": "KEY"}}
    )
    vary = ("--vary", "args.dies=loading,8,never")
    result = project.json("ab", "paced.yaml", *vary, *QUICK, env={"KEY": "s3cret-key"}, expect=1)
    loading, later, well = result["serving"]["variants"]
    assert "out of memory" in loading["problem"]["what"]
    assert "illegal memory access" in json.dumps(later["problem"])
    assert (well["problem"], result["serving"]["levels"][-1]["completed"]) == (None, 8)
    assert "api_key=***" in Path(result["folder"], loading["log"]).read_text()
    kept = [*project.root.rglob("*"), *project.dir.rglob("*")]
    assert [path for path in kept if path.is_file() and b"s3cret" in path.read_bytes()] == []


def test_the_users_command_is_tallied_with_the_figures_that_it_prints_or_writes(project):
    paced_recipe(project)
    project.write(
        "repro.py",
        """
        import json, os, sys, urllib.request
        urllib.request.urlopen(os.environ["GPUBENCH_URL"] + "/health")
        bad, out = os.environ["GPUBENCH_VARIANT"].endswith("1"), os.environ["GPUBENCH_OUT"]
        print("{ starting", json.dumps({"wall": {"seconds": 1 + bad}, "n": 4}, indent=1), sep="\\n")
        json.dump({"output_throughput": 100 + 50 * bad}, open(out + "/result.jsonl", "w"))
        sys.exit(3 if bad and out.endswith("2") else 0)
        """,
    )
    run = ("--run", "python3 repro.py", "--repeats", 3)
    result = project.run("ab", "paced.yaml", "--vary", "env.X=0,1", *run, expect=1)
    found = project.json("show")["serving"]
    assert [(v["passes"], v["failures"]) for v in found["variants"]] == [(3, 0), (2, 1)]
    assert {r["figure"]: (r["ratio"], r["verdict"]) for r in found["ratios"] if r["ratio"]} == {
        "wall.seconds": (2, "slower"),
        "n": (1, "same"),
        "output_throughput": (1.5, "faster"),
    }
    assert "env.X=1: it exited with status 3" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_run_outlives_the_laptop_which_can_attach_again(ssh_project, number):
    paced_recipe(ssh_project)
    process, hold, noted = held_at_variant_b(ssh_project)
    os.killpg(process.pid, number)
    ssh_project.finish(process, expect=(130, -signal.SIGKILL))
    ssh_project.disconnect()
    hold.unlink()
    assert rounds(ssh_project.json("ab", "--attach")) == [1, 1, 1]
    assert noted() == ["a", "b", "c"]


def test_a_dropped_link_is_made_again_and_nothing_is_counted_twice(ssh_project):
    paced_recipe(ssh_project)
    process, hold, _ = held_at_variant_b(ssh_project, "--json")
    read_until(process, "env.V=b, round 1")
    ssh_project.disconnect()
    read_until(process, "connecting again")
    hold.unlink()
    result = ssh_project.finish(process)
    assert "env.V=a" not in result.stderr
    assert [v["passes"] for v in json.loads(result.stdout)["serving"]["variants"]] == [1, 1, 1]


def test_a_stop_brings_the_old_server_back_and_a_resume_redoes_nothing(project):
    paced_recipe(project)
    project.run("launch", "paced.yaml", "--set", "env.V=old")
    assert "--replace" in project.run("ab", "paced.yaml", "--vary", "env.V=a,b", expect=4).stderr
    process, hold, noted = held_at_variant_b(project, "--replace", "--detach")
    project.finish(process)

    stopped = project.json("ab", "--stop")
    assert (stopped["run"]["status"], rounds(stopped)) == ("interrupted", [1, 0, 0])
    (server,) = project.json("ps")["servers"]
    assert (server["state"], server["overrides"]) == ("ready", ["env.V=old"])

    hold.unlink()
    resumed = project.json("ab", "--resume", "--replace")
    assert (resumed["run"]["status"], rounds(resumed)) == ("passed", [1, 1, 1])
    assert noted() == ["a", "b", "b", "c"]
    assert Path(resumed["folder"], "out/variant-1/round-1/run-1/output.log").exists()
    assert states(project) == {"paced": "ready"}


def test_a_resume_keeps_the_warning_of_a_neighbour_that_has_left(project):
    project.smi.add()
    project.smi.tenant(0, 4_000_001)
    paced_recipe(project, memory="1GiB", gpus=[0])
    process, hold, _ = held_at_variant_b(project, "--detach")
    project.finish(process)
    project.run("ab", "--stop")
    project.smi.update(0, tenants=[])
    hold.unlink()
    (warning,) = project.json("ab", "--resume")["run"]["hosts"][0]["warnings"]
    assert warning == "GPU 0 is shared: other processes' work affects the figures"


def test_a_resume_that_never_began_loses_nothing_of_the_run_before_it(project):
    paced_recipe(project)
    process, hold, noted = held_at_variant_b(project, "--detach")
    project.finish(process)
    project.run("ab", "--stop")
    project.run("ab", "--resume", "--detach")
    second = project.json("ab", "--stop")["run"]["id"]
    (project.dir / ".gpubench/jobs" / second / "journal.jsonl").write_text("")  # as in a queue
    hold.unlink()
    assert rounds(project.json("ab", "--resume")) == [1, 1, 1]
    assert noted().count("a") == 1


def test_after_its_supervisor_is_killed_a_stop_still_brings_the_old_server_back(project):
    paced_recipe(project)
    project.run("launch", "paced.yaml", "--set", "env.V=old")
    process, hold, _ = held_at_variant_b(project, "--replace")
    os.kill(int(hold.read_text()), signal.SIGKILL)
    assert "starts what it stopped" in project.finish(process, expect=3).stderr
    run = project.json("runs")["runs"][-1]["id"]
    assert rounds(project.json("ab", "--stop", run, expect=3)) == [1, 0, 0]
    (server,) = project.json("ps")["servers"]
    assert (server["state"], server["overrides"]) == ("ready", ["env.V=old"])


def test_the_server_that_was_put_back_outlives_a_killed_run_that_built_kernels(project, nvcc):
    project.hosts(arch="sm_120", cuda=str(nvcc.parents[1]))
    project.write("kernels/build.yaml", "targets: {own: {make: 'true'}}")
    loading = project.folder / "loading"
    app = Unruly(project, kernels=["own"])
    loading.touch()
    app.launch("--set", f"args.load-until={loading}")
    loading.unlink()
    run = ("--run", f"{PRINT_SUPERVISOR} >{project.folder}/job", "--repeats", 1, "--replace")
    process = project.start("ab", "app", "--vary", "env.V=a,b", *run)
    read_until(process, "starting app again")
    os.kill(int((project.folder / "job").read_text()), signal.SIGKILL)
    project.finish(process, expect=3)
    assert states(project) == {"app": "starting"}


def test_a_service_that_turns_unwell_beside_the_variants_stops_the_run(project, paced):
    paced_recipe(project)
    service = paced()
    project.hosts(service={"url": service.url})
    process, _, noted = held_at_variant_b(project)
    service.close()
    assert "the service failed 3 checks" in project.finish(process, expect=4).stderr
    assert (noted(), states(project)["paced"]) == (["a", "b"], "stopped")


def test_the_service_is_stopped_once_and_runs_again_after_a_failure(project):
    paced_recipe(project)
    port = re.search(r"port: (\d+)", (project.root / "paced.yaml").read_text())[1]
    pid, calls = project.folder / "service.pid", project.folder / "calls"
    serve = f"python3 {project.root}/paced_server.py --port {port}"
    start = f"cd {project.folder}; {serve} >/dev/null 2>&1 & echo $! >{pid}; echo start >>{calls}"
    url = f"http://127.0.0.1:{port}"
    project.hosts(
        service={"url": url, "start": start, "stop": f"kill $(cat {pid}); echo stop >>{calls}"}
    )
    subprocess.run(["bash", "-c", start], check=True)
    wait_until(lambda: probe.request(f"{url}/health").ok, "the service")

    arguments = ("ab", "paced.yaml", "--vary", "args.dies=never,loading", *QUICK)
    project.run(*arguments, expect=4)
    preview = project.run(*arguments, "--replace-service", "--dry-run").stdout
    assert "it stops the host's service" in preview
    assert calls.read_text().split() == ["start"]
    project.run(*arguments, "--replace-service", expect=1)
    assert calls.read_text().split() == ["start", "stop", "start"]
    assert states(project)["service"] == "ready"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "name a recipe"),
        (("paced.yaml",), "from 2 to 256 variants"),
        (("paced.yaml", "--vary", "env.X=0,1", "--run", "true", "--requests", 1), "--run takes"),
        (("--stop", "--dry-run"), "--dry-run does not go with --stop"),
        (("--attach",), "the host has no run"),
    ],
)
def test_wrong_usage_names_its_cause(project, arguments, cause):
    paced_recipe(project)
    assert cause in project.run("ab", *arguments, expect=2).stderr


def test_nothing_else_is_launched_in_a_runs_place_and_a_stopped_variant_says_so(project):
    paced_recipe(project)
    process, hold, noted = held_at_variant_b(project, "--json")
    second = ("ab", "paced.yaml", "--vary", "env.V=x,y", "--replace", "--detach")
    for rival in (second, ("launch", "paced.yaml", "--replace")):
        assert "an `ab` of paced is under way" in project.run(*rival, expect=4).stderr
    assert "goes on with its next variant" in project.run("stop", "paced").stderr
    project.run("launch", "paced.yaml", "--set", "name=other", expect=4)  # its port looks free
    hold.unlink()
    variants = json.loads(project.finish(process, expect=1).stdout)["serving"]["variants"]
    causes = [variant["problem"] and variant["problem"]["what"] for variant in variants]
    assert causes == [None, "paced was stopped by another command", None]
    assert noted() == ["a", "b", "c"]


def test_a_checkout_with_another_dir_can_stop_a_run_and_gets_its_files(project):
    paced_recipe(project)
    process, _, _ = held_at_variant_b(project, "--detach")
    project.finish(process)
    project.hosts(dir=str(project.home / "second"))
    stopped = project.json("ab", "--stop")
    assert rounds(stopped) == [1, 0, 0]
    assert Path(stopped["folder"], "out/variant-1/round-1/run-1/output.log").exists()


def test_a_key_that_the_command_prints_or_writes_is_not_stored(project):
    paced_recipe(project, {"api-key": {"from_env": "KEY"}})
    command = """printf '{"key": "%s", "n": 1}' $OPENAI_API_KEY | tee $GPUBENCH_OUT/result.json"""
    run = ("--vary", "env.X=0,1", "--repeats", 1, "--run", command)
    result = project.json("ab", "paced.yaml", *run, env={"KEY": "s3cret-key"})
    files = Path(result["folder"], "out/variant-1/round-1/run-1").iterdir()
    assert [file.read_text() for file in files] == ['{"key": "***", "n": 1}'] * 2


def test_a_killed_run_leaves_no_secret_and_is_not_mistaken_for_the_server_to_put_back(project):
    paced_recipe(project, env={"T": {"from_env": "KEY"}})
    project.env["KEY"] = "s3cret-key"
    project.run("launch", "paced.yaml")
    process, hold, _ = held_at_variant_b(project, "--replace")
    os.kill(int(hold.read_text()), signal.SIGKILL)
    project.finish(process, expect=3)
    assert not list(project.dir.rglob("secrets"))
    second = project.run("ab", "paced.yaml", "--vary", "env.V=x,y", "--replace", expect=4).stderr
    assert "an `ab` of paced was killed" in second
    assert "has yet to put back what it stopped" in second
    project.run("stop", "paced")
    project.run("ab", "--stop", expect=3)
    assert states(project) == {"paced": "stopped"}
