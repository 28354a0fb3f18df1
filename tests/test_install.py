"""Installed as users install it, far from the checkout. pip fetches the dependencies."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.rig.tools import CHECKOUT

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The package as it is now, committed: git's ignore rules decide what an install gets."""
    folder = tmp_path / "repository"
    shutil.copytree(CHECKOUT / "gpubench", folder / "gpubench")
    for file in filter(lambda path: path.is_file(), CHECKOUT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "All of it")
    return folder


def install(package, venv, *options):
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*PIP, "--python", venv, "install", "--no-compile", *options, package)


@pytest.mark.slow
def test_a_git_url_gives_the_command_and_every_file_of_the_package(repository, tmp_path):
    def files(package):
        found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(package): path.read_bytes() for path in found if path.is_file()}

    install(f"git+{repository.as_uri()}", venv := tmp_path / "venv", "--no-deps")

    (installed,) = venv.glob("lib/*/site-packages/gpubench")
    assert files(installed) == files(CHECKOUT / "gpubench")
    assert (venv / "bin/gpubench").is_file()


def test_init_and_bench_work_in_an_empty_folder(repository, make_project, tmp_path, nvcc):
    project = make_project(new=True)
    venv, empty = tmp_path / "venv", project.folder / "empty"
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    install(*tmp_path.glob("gpubench-*.whl"), venv)
    shutil.rmtree(repository)
    empty.mkdir()

    run(venv / "bin/gpubench", "init", cwd=empty, env=project.env)
    shown = json.loads(run(venv / "bin/gpubench", "bench", "--json", cwd=empty, env=project.env))

    (revision,) = shown["run"]["hosts"][0]["revisions"]
    cases = [case for process in revision["processes"] for case in process["cases"]]
    assert any(variant["samples_us"] for case in cases for variant in case["variants"])
