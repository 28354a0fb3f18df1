"""The host's own server is watched, without being made to generate."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.rig.benches import Gate, harnessed, plain, read_until, result, rows
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc")


class Sglang(BaseHTTPRequestHandler):
    """As version 0.5.11: there is no /ready, and /health would generate a token."""

    def do_GET(self):
        server, status, body = self.server, 404, ""
        path = self.path.partition("?")[0]
        server.paths.append(path)
        if path == "/metrics":
            status, body = 200, 'sglang:num_running_reqs{tp_rank="0"} 0.0\n'  # out of date
        elif server.key and self.headers["Authorization"] != f"Bearer {server.key}":
            status = 401
        elif path == "/v1/models":
            status = server.statuses.pop(0) if server.statuses else server.status
        elif path == "/v1/loads":
            status = server.loads_status
            body = f'sglang_num_running_reqs{{dp_rank="0"}} {server.requests}\n'
            server.tokens += server.chunk
            body += f'sglang_num_used_tokens{{dp_rank="0"}} {server.tokens}\n'
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), Sglang) as server:
        server.paths, server.statuses, server.status, server.requests = [], [], 200, 0
        server.key, server.loads_status, server.tokens, server.chunk = "", 200, 0, 0
        server.entry = {"url": f"http://127.0.0.1:{server.server_port}", "engine": "sglang"}
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        project.hosts(service=server.entry)
        yield server
        server.shutdown()


def test_three_failures_in_a_row_stop_the_job_and_keep_its_figures(project, service):
    gate = Gate(project)
    harnessed(project, result(), gate.line)
    job = project.start("bench")
    pid = gate.wait()
    service.statuses += [503, 503, 200, 503, 200]
    wait_until(lambda: not service.statuses)
    assert job.poll() is None
    service.status = 503
    done = project.finish(job, expect=4)
    assert "the service failed 3 checks in a row" in done.stderr
    assert done.stderr.count("HTTP 503") == 3
    assert rows(project.json("show"))[0]["median_us"] == 10
    assert pid not in project.processes()
    assert set(service.paths) == {"/ready", "/v1/models", "/v1/loads"}
    assert service.paths.count("/ready") == 1


def test_a_service_that_was_down_from_the_start_is_only_a_warning(project, service):
    service.status = 503
    gate = Gate(project)
    harnessed(project, gate.line, result())
    job = project.start("bench")
    wait_until(lambda: service.paths.count("/v1/models") > 4)
    gate.open()
    assert "was down from the start: HTTP 503" in project.finish(job).stdout


def test_a_request_in_the_middle_of_an_unpaced_program_counts_as_an_overlap(project, service):
    project.smi.add(used_mib=70_000)
    gate = Gate(project)
    plain(project, gate.line)
    job = project.start("bench")
    gate.wait()
    service.requests, asked = 1, service.paths.count("/v1/loads")
    wait_until(lambda: service.paths.count("/v1/loads") > asked + 3)
    service.requests = 0
    gate.open()
    assert "overlapped another process's work" in project.finish(job).stdout


def test_when_idle_starts_nothing_until_there_is_no_request(project, service):
    service.requests, service.key = 2, "open-sesame"
    project.hosts(service=service.entry | {"api_key_env": "KEY"})
    gate = Gate(project)
    harnessed(project, gate.line, result())
    job = project.start("bench", "--when-idle", env={"KEY": service.key})
    read_until(job, "waiting for a quiet moment: the service has 2 requests in flight")
    assert not gate.reached
    service.requests = 0
    gate.open()
    project.finish(job)
    files = (path for path in project.folder.rglob("*") if path.is_file())
    assert not [path for path in files if service.key.encode() in path.read_bytes()]


def test_a_prefill_is_a_request_in_flight_and_tokens_that_are_only_held_are_none(project, service):
    service.chunk = 512
    harnessed(project, result())
    job = project.start("bench", "--when-idle")
    read_until(job, "waiting for a quiet moment: the service has 1 request in flight")
    service.chunk = 0
    project.finish(job)


def test_a_guard_that_cannot_see_says_why_and_does_not_ask_again(project, service):
    harnessed(project, result())
    service.loads_status = 500
    warnings = project.run("bench", "--when-idle").output
    assert "scheduler would go unnoticed: /v1/loads gives HTTP 500" in warnings
    assert "requests are counted up to 30 s late" in warnings
    assert service.paths.count("/v1/loads") == 1

    service.key = "open-sesame"
    assert "give the service `api_key_env`" in project.run("bench", "--when-idle").output
    project.hosts(service=service.entry | {"api_key_env": "KEY"})
    assert "$KEY is not set" in project.run("ps").stdout
    assert "refuses the key in $KEY" in project.run("ps", env={"KEY": "wrong"}).stdout

    project.hosts(service={"url": service.entry["url"], "log": "rotated.log"})
    warnings = project.run("bench", "--when-idle").output
    assert "requests cannot be counted" in warnings
    assert "scheduler would go unnoticed: /v1/loads needs a key" in warnings
    assert "rotated.log cannot be read" in warnings
