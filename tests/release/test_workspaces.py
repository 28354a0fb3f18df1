"""The release's servers run in their snapshots. Here the release itself starts one."""

import json

import pytest

pytestmark = pytest.mark.slow


def recipe(project, who, then="echo up; exec sleep 600"):
    command = f"cat who >~/ran; cat who >trace.json; echo $PWD >~/folder; {then}"
    keys = {"command": command, "ready": {"log": "^up"}, "artifacts": ["trace.json"]}
    project.write("recipes/app.yaml", json.dumps(keys))
    project.write("who", who)


def test_its_server_is_left_alone_and_can_be_rolled_back_to(make_project, release):
    project = make_project(new=True)
    recipe(project, "old")
    project.run("launch", "app", env=release)
    (agent,) = project.home.glob(".cache/gpubench/agents/*")
    (snapshot,) = project.dir.glob(".gpubench/snapshots/*/")
    assert (project.home / "folder").read_text() == f"{snapshot}\n"

    assert project.json("sync")["kept"] == []
    recipe(project, "new", then="exit 1")
    project.run("sync")
    project.run("clean")
    project.run("pull", "--server", "app", "--to", project.folder / "pulled")
    assert (project.folder / "pulled/app/1/out/trace.json").read_text() == "old"
    assert agent.exists()

    result = project.json("launch", "app", "--replace", "--rollback", expect=1)
    assert (result["rolled_back"]["state"], result["rolled_back"]["restores"]) == ("ready", 1)
    assert (project.home / "ran").read_text() == "old"
    project.run("clean")
    assert not agent.exists()
    project.run("sync", env=release)  # a second laptop may still have the release
