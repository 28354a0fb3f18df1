"""`scripts/test --engines` installs SGLang, and runs these tests where only loopback exists."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.rig.project import Project
from tests.rig.sglang import Sglang

INSTALLED = os.environ.get("GPUBENCH_TEST_SGLANG")

collect_ignore_glob = [] if INSTALLED else ["test_*.py"]


def pytest_collection_modifyitems(items):
    """Those that share the running server go last, or the others would replace it between them."""
    items.sort(key=lambda item: "running" in item.fixturenames)


@pytest.fixture(scope="session")
def sglang(tmp_path_factory):
    """SGLang's torch store listens on every address, whatever its `host` is."""
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [link["ifname"] for link in links if link] != ["lo"]:
        pytest.exit("SGLang must not run on a network: use scripts/test --engines", 2)
    with Project(tmp_path_factory.mktemp("sglang"), "openssh") as project:
        yield Sglang(project, Path(INSTALLED))


@pytest.fixture
def running(sglang):
    """A start takes a minute, so a server lives on until a test ends it."""
    sglang.ensure_running()
    return sglang


@pytest.fixture
def neighbour(running, ssh_project, nvcc):
    """Another account's project, to which that server is the host's service."""
    service = {"url": running.url, "engine": "sglang", "log": str(running.log)}
    ssh_project.hosts(arch="sm_120", service=service | {"api_key_env": "KEY"})
    ssh_project.env["KEY"] = running.key
    ssh_project.write("check", "#!/bin/sh\ntouch ~/ran\nwhile [ -e ~/hold ]; do sleep .1; done\n")
    ssh_project.write("kernels/build.yaml", "targets: {job: {test: [./check]}}")
    return ssh_project
