"""A recipe's `plugins` and `must_log`."""

import pytest
import yaml

from tests.rig.executables import BARE_PYTHON
from tests.rig.paced_server import free_port
from tests.rig.unruly import Unruly, leftovers

pytestmark = pytest.mark.slow

# As SGLang does it: a plugin that fails is logged, and the server goes on.
ENGINE = """
import logging, time
from importlib.metadata import entry_points

for entry in entry_points(group="toy.plugins"):
    try:
        entry.load()()
    except Exception:
        logging.getLogger().exception("Failed to execute general plugin: %s", entry.name)
print("up")
time.sleep(600)
"""


@pytest.fixture
def launch(project):
    folder = "my plugin's"
    project.write("app/engine.py", ENGINE)
    project.write(f"{folder}/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    project.write(f"{folder}/mine-1.dist-info/entry_points.txt", "[toy.plugins]\nmine = mine:go\n")

    def launch(body, expect=0, **keys):
        project.write(f"{folder}/mine.py", f"def go(): {body}")
        recipe = {"command": [BARE_PYTHON, "engine.py"], "cwd": "app", "ready": {"log": "^up"}}
        recipe |= {"plugins": [folder], "must_log": ["mine serves"], **keys}
        project.write("recipes/app.yaml", yaml.safe_dump(recipe))
        return project.json("launch", "app", expect=expect)

    return launch


def test_a_plugin_is_found_from_any_folder_and_before_what_the_path_held(project, launch):
    project.write("app/lib/mine.py", "raise SystemExit('the wrong one')")
    project.write("app/lib/other.py", "")
    result = launch("import other; print('mine serves')", env={"PYTHONPATH": "lib"})
    assert result["server"]["state"] == "ready"


def test_a_plugin_that_is_never_called_fails_the_launch_with_what_it_said(project, launch):
    result = launch("print('mine leaves this model alone'); print('other news')", expect=1)
    assert (result["server"]["state"], result["server"]["cause"]) == ("crashed", "not-logged")
    assert "without logging `mine serves`" in result["error"]["what"]
    assert result["error"]["evidence"] == "mine leaves this model alone"
    assert not project.processes()


def test_an_engines_word_that_a_plugin_failed_is_fatal_only_if_the_recipe_has_plugins(launch):
    engine = {"engine": "sglang", "gpus": [], "port": free_port()}
    error = launch("import missing", expect=1, **engine)["error"]
    assert error["what"].startswith("ModuleNotFoundError: No module named 'missing'")

    unasked = {"plugins": [], "must_log": [], "env": {"PYTHONPATH": "../my plugin's"}}
    waits = {"ready": {"log": "^never", "timeout": "3s"}}
    error = launch("import missing", expect=1, **engine, **unasked, **waits)["error"]
    assert "was not ready after 3 s" in error["what"]


def test_a_missing_folder_is_refused_before_anything_starts(launch):
    error = launch("pass", expect=3, plugins=["nowhere"])["error"]
    assert "needs nowhere (`plugins`)" in error["what"]


def test_every_line_is_needed_and_a_server_that_lacks_one_is_rolled_back(project):
    app = Unruly(project, must_log=["fired up"])
    app.launch()
    lacking = ("--set", "must_log=[fired up, 'n.ver']")
    result = app.launch(*lacking, "--replace", "--rollback", expect=1)
    assert "without logging `n.ver`" in result["error"]["what"]
    assert result["rolled_back"]["state"] == "ready"
    project.run("stop", "app")
    assert not leftovers(project)
