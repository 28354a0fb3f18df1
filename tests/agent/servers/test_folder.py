"""format_1/ is a launch as the first release stored it. Every later release must read it."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(project):
    machine = os.uname().nodename.partition(".")[0]
    folder = project.home / ".local/state/gpubench" / machine / "servers/glm5/2"
    return shutil.copytree(Path(__file__).with_name("format_1"), folder)


def test_a_launch_in_format_1_is_read(project, stored):
    (server,) = project.json("ps")["servers"]
    assert (server["name"], server["launch"], server["port"]) == ("glm5", 2, 30000)
    assert (server["state"], server["returncode"], server["cause"]) == (
        "crashed",
        1,
        "out-of-memory",
    )
    assert (server["recipe"], server["gpus"]) == ("recipes/glm5.yaml", [0])
    assert server["startup_s"] == 600
    assert project.run("logs", "glm5").stdout == "server_args=ServerArgs(api_key='***')\n"


def test_a_later_format_is_not_guessed_at(project, stored):
    status = stored / "status.json"
    status.write_text(status.read_text().replace('"format": 1', '"format": 2'))
    assert "has format 2" in project.run("stop", "glm5", expect=2).stderr
