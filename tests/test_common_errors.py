"""Each message in the tables of docs/guides/errors.md is provoked, and printed as it is quoted."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rig import benches
from tests.rig.tools import CHECKOUT, need

PAGE = CHECKOUT / "docs/guides/errors.md"
PROVOKED = {}


def provokes(message, status, transport="local"):
    """The function prepares a project, and yields the arguments of the command that fails."""

    def register(prepare):
        PROVOKED[message] = (contextmanager(prepare), status, transport)

    return register


def with_a_bench(project, **entry):
    need("nvcc")
    benches.script(project, "bench.sh", "echo took 2.5")
    entry = {"program": "bench.sh", "rows": r"took (?P<time>\S+)", "unit": "ms", **entry}
    benches.target(project, bench=[entry])
    return ["bench"]


def with_a_recipe(project, text):
    project.write("recipes/app.yaml", text)
    return ["launch", "app"]


def with_a_full_card(project):
    project.smi.add()
    project.smi.tenant(0, pid=4242, used_mib=97_000)


@contextmanager
def failing_service(project):
    """It is well until the file `broken` exists, and makes the file `asked` when it answers."""

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503 if (project.folder / "broken").exists() else 200)
            self.end_headers()
            (project.folder / "asked").touch()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        project.hosts(service={"url": f"http://127.0.0.1:{server.server_port}", "engine": "vllm"})
        yield
        server.shutdown()


@provokes("there is no hosts.yaml here or in any folder above", 2)
def _(project):
    (project.root / "hosts.yaml").unlink()
    yield ["sync"]


@provokes("the host is unreachable", 3, "openssh")
def _(project):
    project.sshd.close()
    yield ["sync"]


@provokes("the host key is unknown", 3, "openssh")
def _(project):
    project.sshd.forget_host_key()
    yield ["sync"]


@provokes("the login was refused", 3, "openssh")
def _(project):
    project.sshd.require_password()
    yield ["sync"]


@provokes("nvcc was not found", 3)
def _(project):
    project.hosts(cuda=str(project.folder / "no-toolkit"))
    project.write("kernels/k/k.cu")
    yield ["build"]


@provokes("no GPU was found", 3)
def _(project):
    project.hosts(require_gpu=True)
    yield with_a_bench(project)


@provokes("the NVIDIA driver is not working", 3)
def _(project):
    project.smi.fail()
    yield with_a_bench(project)


@provokes("no case or variant matches", 2)
def _(project):
    yield [*with_a_bench(project, checks_itself=True, case="S=1024"), "--case", "S=10"]


@provokes("it has no check of its own, and no test of its target has passed", 1)
def _(project):
    yield with_a_bench(project)


@provokes("no line of its output matches", 1)
def _(project):
    yield with_a_bench(project, checks_itself=True, rows=r"time (?P<time>\S+)")


@provokes("no permitted GPU can take a job beside what runs there", 4)
def _(project):
    with_a_full_card(project)
    yield with_a_bench(project)


@provokes("stopped, because the service failed 3 checks in a row", 4)
def _(project):
    with_a_bench(project, checks_itself=True)
    lines = ["until [ -e asked ]; do sleep 0.05; done", "touch broken", "sleep 60"]
    benches.script(project, "bench.sh", f"cd {project.folder}", *lines)
    with failing_service(project):
        yield ["bench"]


@provokes("is the host's live service, and a load would slow its users", 4)
def _(project):
    with failing_service(project):
        yield ["load", "service"]


@provokes("is occupied, and sglang takes what memory it finds", 4)
def _(project):
    with_a_full_card(project)
    yield with_a_recipe(project, "{engine: sglang, command: [sleep, '60']}")


@provokes("is already running", 4)
def _(project):
    launch = with_a_recipe(project, "command: sleep 60")
    project.run(*launch, "--detach")
    yield launch


@provokes("python3 has no module sglang", 3)
def _(project):
    yield with_a_recipe(project, "engine: sglang")


@provokes("is not set, and the recipe takes a secret from it", 2)
def _(project):
    yield with_a_recipe(project, "{command: sleep 60, env: {KEY: {from_env: KEY}}}")


def test_every_message_of_the_page_is_provoked():
    assert re.findall(r"^\| `(.+?)` \|", PAGE.read_text(encoding="utf-8"), re.M) == list(PROVOKED)


@pytest.mark.slow
@pytest.mark.parametrize("message", PROVOKED)
def test_the_product_prints_it(make_project, message):
    prepare, status, transport = PROVOKED[message]
    project = make_project(transport)
    with prepare(project) as arguments:
        assert message in project.run(*arguments, expect=status).stderr
