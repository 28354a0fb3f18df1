import json
import re
import signal

import pytest

from gpubench.agent.network import probe
from gpubench.contract.errors import BadInput
from gpubench.workflows.servers.load import base_url
from tests.rig.serving import SHORT, llama_recipe, paced_recipe
from tests.rig.unruly import Unruly
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

ENGINE_KEYS = {"completed", "duration", "request_throughput", "output_throughput"} | {
    f"{statistic}_{time}_ms"
    for statistic in ("mean", "median", "std", "p99")
    for time in ("ttft", "tpot", "itl")
}


def levels(result):
    return result["serving"]["levels"]


def test_token_counts_agree_with_a_real_llama_servers_own(ssh_project, llama_server):
    url = llama_recipe(ssh_project, llama_server)
    ssh_project.run("launch", "llama.yaml")
    load = ("--concurrency", "1,4", "--requests", 8, "--input-len", 40, "--output-len", 200)
    found = levels(ssh_project.json("load", "llama", *load, "--warmup", 0))
    counters = dict(
        re.findall(r"^llamacpp:(\w+) (\d+)$", probe.request(f"{url}/metrics").body, re.M)
    )

    assert [(f["max_concurrency"], f["completed"], f["failed"]) for f in found] == [
        (1, 8, 0),
        (4, 8, 0),
    ]
    assert all(f[key] is not None for f in found for key in ENGINE_KEYS)
    # One request more tries whether it takes token ids, and asks for one token.
    assert (
        sum(f["total_output_tokens"] for f in found) == int(counters["tokens_predicted_total"]) - 1
    )
    assert sum(f["total_input_tokens"] for f in found) == int(counters["prompt_tokens_total"]) - 40
    assert [f["total_output_tokens"] for f in found] == [8 * 200] * 2
    assert levels(ssh_project.json("show")) == found

    chat = {"messages": [{"role": "user", "content": "a b"}], "output_len": 5}
    ssh_project.write("p.jsonl", f'"a b c"\n{json.dumps(chat)}\n')
    (found,) = levels(ssh_project.json("load", url, "--prompts", "p.jsonl", *SHORT[:2], *SHORT[4:]))
    assert found["total_output_tokens"] == 2 * (8 + 5)

    too_long = ssh_project.run("load", "llama", "--input-len", 50_000, expect=1)
    assert "exceeds the available context size" in too_long.stderr


def test_failures_are_shown_beside_the_figures_and_fail_the_command(project, paced):
    result = project.run("load", paced(fault="cut", every=2).url, *SHORT, "--warmup", 0, expect=1)
    assert "2 requests cut off: the stream ended before the answer did" in result.stdout
    assert "error: 2 of 4 requests failed" in result.stderr
    assert project.json("runs")["runs"][0]["status"] == "failed"


def test_the_live_service_needs_force_under_any_of_its_names(project, paced):
    server = paced()
    project.hosts(service={"url": server.url})
    for name in ("service", server.url + "/v1/", f"localhost:{server.port}"):
        assert "--force" in project.run("load", name, expect=4).stderr
    assert "would send 9 requests" in project.run("load", "service", "--force", "--dry-run").stdout
    assert server.requests() == []
    assert "live service" in project.run("load", "service", "--force", *SHORT).stdout


def test_a_server_that_crashes_under_load_is_reported_with_its_cause(project):
    paced_recipe(project, {"dies": 2})
    project.run("launch", "paced.yaml")
    assert "illegal memory access" in project.run("load", "paced", *SHORT, expect=1).stderr


def test_whatever_has_the_port_of_a_server_that_is_still_loading_is_not_measured(project):
    app = Unruly(project, args={"load-until": project.folder / "never"})
    app.launch("--no-wait")
    app.start_by_hand()
    assert "app is not ready yet" in project.run("load", "app", expect=1).stderr


def test_a_key_reaches_the_server_and_no_file(project, paced):
    url, key = paced(api_key="s3cret-key").url, {"KEY": "s3cret-key"}
    project.run("load", url, *SHORT, "--api-key-env", "KEY", env=key)
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"s3cret-key" in path.read_bytes()] == []


def test_ctrl_c_stops_the_load_and_keeps_the_levels_that_were_measured(project, paced):
    server = paced(ttft_ms=200)
    load = ("--concurrency", "500,1", "--requests", 500, "--warmup", 0, *SHORT[2:])
    process = project.start("load", server.url, *load)
    wait_until(lambda: server.journal.read_text().count("\n") > 502, "the second level")
    process.send_signal(signal.SIGINT)
    project.finish(process, expect=130)
    assert [level["completed"] for level in levels(project.json("show"))] == [500]
    wait_until(lambda: not project.processes(), "the job's end")


def test_compare_finds_that_a_server_has_become_slower(project, paced):
    for tpot_ms in (5, 60):
        load = ("--concurrency", 4, "--repeats", 5, *SHORT)
        project.run("load", paced(ttft_ms=150, tpot_ms=tpot_ms).url, *load)
    result = project.run("compare", "last~1", "last", "--fail-slower", "50%", expect=1)
    assert "concurrency 4: " in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("x", "--concurrency", "1,0"), "--concurrency must be"),
        (("x", "--shared-prefix", 512), "less than --input-len"),
        (("x", "--prompts", "none.jsonl"), "cannot read the prompts"),
        (("x", "--prompts", "p", "--input-len", 3), "for generated prompts"),
        (("x", "--api-key-env", "UNSET"), "is not set"),
        (("x",), "there is no server x"),
    ],
)
def test_wrong_usage_names_its_cause(project, arguments, cause):
    assert cause in project.run("load", *arguments, expect=2).stderr


def test_a_url_is_taken_in_the_forms_that_people_copy():
    forms = ("[::1]:80/a", "http://[::1]:80/a/v1/", "http://[::1]:80/a/v1/chat/completions")
    assert set(map(base_url, forms)) == {"http://[::1]:80/a"}
    for wrong in ("ftp://box", "box:port", "http://me:pw@box", "http://box/a b", "http://"):
        with pytest.raises(BadInput):
            base_url(wrong)


def test_sglang_is_sent_no_id_beyond_its_vocabulary(project, paced):
    server = paced(vocabulary=300)
    project.run("load", server.url, *SHORT)
    assert 100 < max(max(request["body"]["prompt"]) for request in server.requests()) < 300


def test_prompts_that_a_server_has_had_before_get_a_warning_until_it_restarts(project):
    def warned(*options):
        (level,) = levels(project.json("load", "paced", "--requests", 2, *options))
        return any("has had these prompts" in text for text in level["warnings"])

    paced_recipe(project)
    project.write("p.jsonl", '{"prompt": "a", "topic": "b"}')
    project.run("launch", "paced.yaml")
    assert [warned("--seed", seed) for seed in (1, 2, 1)] == [False, False, True]
    assert [warned("--prompts", "p.jsonl") for _ in range(2)] == [False, True]
    assert "(not sent: topic)" in project.run("show").stdout
    project.run("launch", "paced.yaml", "--replace")
    assert not warned("--seed", 1)


def test_a_rate_and_limits_give_the_share_and_the_rate_of_good_requests(project, paced):
    load = ("load", paced(ttft_ms=20).url, "--rate", 50, *SHORT)
    shown = project.run(*load, "--slo", "ttft=1m,tpot=1m").stdout
    assert re.search(r"met SLO +good req/s\n.*\n +100\.0% +\d", shown)
    (level,) = levels(project.json(*load, "--slo", "ttft=19ms"))
    assert (level["request_rate"], level["slo_share"], level["request_goodput"]) == (50, 0, 0)
