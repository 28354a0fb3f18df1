"""Fixtures for every test. What they are made of is in tests/rig/."""

import signal
from contextlib import ExitStack, closing

import pytest

from tests.rig import tools
from tests.rig.executables import write_old_rsync
from tests.rig.nvidia_smi import Smi
from tests.rig.paced_server import Running
from tests.rig.project import TRANSPORTS, Project
from tests.rig.sshd import Sshd
from tests.rig.warm_agent import WarmAgent


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip tests that need an outside program")


def pytest_configure(config):
    tools.quick = config.getoption("quick")
    # A shell starts background jobs with SIGINT ignored, and our commands would inherit that.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def warm_agent(tmp_path_factory):
    return WarmAgent(tmp_path_factory.mktemp("agent"))


@pytest.fixture
def make_project(tmp_path_factory, warm_agent):
    """Makes projects by transport, each with a host of its own.

    A local host has the agent already, unless it is `new`. Over SSH it is always sent.
    """
    made = []

    def make(transport="local", new=False):
        made.append(Project(tmp_path_factory.mktemp(transport), transport))
        if transport == "local" and not new:
            warm_agent.give_to(made[-1])
        return made[-1]

    yield make
    for project in made:
        project.close()


@pytest.fixture
def project(make_project):
    return make_project("local")


@pytest.fixture
def ssh_project(make_project):
    return make_project("openssh")


@pytest.fixture(params=["openssh", "fabric"])
def remote_project(request, make_project):
    return make_project(request.param)


@pytest.fixture(params=TRANSPORTS)
def any_project(request, make_project):
    return make_project(request.param)


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path / "box") as server:
        yield server


@pytest.fixture
def smi(tmp_path):
    """A stub nvidia-smi by itself, in `smi.program.parent`. A project has its own."""
    return Smi(tmp_path / "smi")


@pytest.fixture
def old_rsync(tmp_path):
    """macOS's rsync, alone in a folder that can go first on a PATH."""
    tools.need("rsync")
    return write_old_rsync(tmp_path / "old-rsync")


@pytest.fixture(scope="session")
def nvcc():
    return tools.need("nvcc")


@pytest.fixture(scope="session")
def cuobjdump():
    return tools.need("cuobjdump")


@pytest.fixture(scope="session")
def llama_server():
    return tools.need("llama-server")


@pytest.fixture(scope="session")
def chromium():
    return tools.need("chromium")


@pytest.fixture(scope="session")
def python39():
    return tools.need("python3.9")


@pytest.fixture
def paced(tmp_path):
    """Starts paced servers; the keywords are the options in tests/rig/paced_server.py."""
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(closing(Running(tmp_path, **options)))
