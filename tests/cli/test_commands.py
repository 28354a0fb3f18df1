"""What all commands have in common."""

import json

import pytest

from gpubench import __version__


def two_hosts(project):
    hosts = {name: project.host(dir=str(project.home / name)) for name in ("a", "b", "c")}
    project.hosts(top={"default": "a", "hosts": hosts})


def test_the_host_is_the_flag_then_the_variable_then_the_last_synced_then_the_default(project):
    two_hosts(project)
    assert project.json("gpus")["host"] == "a"
    project.run("sync", "b")
    assert project.json("gpus")["host"] == "b"
    assert project.json("gpus", env={"GPUBENCH_HOST": "c"})["host"] == "c"
    assert project.json("gpus", "--host", "a", env={"GPUBENCH_HOST": "c"})["host"] == "a"


def test_every_command_says_which_host_it_acts_on(project):
    assert project.run("sync").stderr.startswith(f"host box: {project.dir}\n")


def test_a_current_host_that_has_left_the_file_is_not_replaced_in_silence(project):
    two_hosts(project)
    project.run("sync", "b")
    project.hosts()
    said = project.run("gpus", expect=2).stderr
    assert "there is no host b" in said
    assert "`gpubench sync HOST`, from box" in said


def test_the_root_is_the_nearest_folder_upwards_with_hosts_yaml(project):
    below = project.write("deep/er/a.cu").parent
    assert project.json("sync", cwd=below)["added"] == ["deep/er/a.cu", "hosts.yaml"]
    assert "gpubench init" in project.run("sync", cwd=project.folder, expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["build", "--frobnicate"], "--frobnicate"),
        (["build", "--arch", "120"], "such as sm_90"),
        (["build", "--jobs", "0"], "--jobs"),
        (["bench", "--processes", "0"], "for --repeats: 0"),
        (["build", "atn"], "did you mean attn"),
        (["bench", "attn"], "attn has no bench"),
        (["sync", "bx"], "did you mean box"),
        (["show"], "no runs yet"),
        (["biuld"], "biuld"),
    ],
)
def test_wrong_usage_exits_2_before_any_connection_with_one_json_document(
    ssh_project, arguments, cause
):
    ssh_project.write("kernels/attn/test.cu")
    document = json.loads(ssh_project.run(*arguments, "--json", expect=2).stdout)
    assert document["ok"] is False
    assert cause in f"{document['error']['what']} {document['error']['fix']}"
    assert ssh_project.sshd.connections == 0


@pytest.mark.parametrize("file", ["hosts.yaml", "kernels/build.yaml"])
def test_a_bad_file_is_reported_before_any_connection(ssh_project, file):
    ssh_project.write(file, "# a comment\nhsots: {}\n")
    said = ssh_project.run("build", expect=2).stderr
    assert f"unknown key hsots\n  at {ssh_project.root / file}:2" in said
    assert ssh_project.sshd.connections == 0


def test_the_environment_reaches_a_program_as_it_was_written(project):
    project.write("hosts.yaml", "hosts:\n  box:\n    env: {A: off, B: 010, C: 12.10}\n")
    assert project.run("exec", "printenv", "A", "B", "C").stdout == "off\n010\n12.10\n"


def test_names_cannot_steer_the_terminal(project):
    project.write("[bold]\x1b]0;x\x07.cu")
    assert "+ [bold]\\x1b]0;x\\x07.cu" in project.run("sync").stdout


def test_help_lists_the_commands_and_version_prints_the_version(project):
    assert all(name in project.run("--help").stdout for name in ("sync", "bench"))
    assert project.run("--version").stdout == f"gpubench {__version__}\n"


def test_init_overwrites_nothing(project):
    mine = (project.root / "hosts.yaml").read_text()
    first = project.json("init")
    assert first["kept"] == ["hosts.yaml"]
    assert "kernels/saxpy/bench.cu" in first["written"]
    assert (project.root / "hosts.yaml").read_text() == mine
    assert project.json("init")["written"] == []
