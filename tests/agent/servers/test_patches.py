"""A recipe's `patches`, against packages in a real venv."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import yaml

from gpubench.agent.hostfiles.diffs import NO_FILE, unified
from gpubench.agent.servers.patching.changes import FileChange, PackageFile
from gpubench.agent.servers.patching.overlay import Overlay
from gpubench.agent.servers.store.folder import ServerFolder
from tests.rig.paced_server import free_port
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

# As an engine, it has a spawned worker, and finds its CUDA source from its own path.
SERVER = """\
import http.server, json, multiprocessing, os, pathlib, sys
import engine.model

def look():
    source = pathlib.Path(__file__).resolve().with_name("csrc") / "kernel.cu"
    cache = os.environ.get("TRITON_CACHE_DIR")
    return [engine.model.ANSWER, source.read_text(), cache, getattr(sys, "customized", False)]

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(pool.apply(look)).encode())

if __name__ == "__main__":
    pool = multiprocessing.get_context("spawn").Pool(1)
    address = ("127.0.0.1", int(os.environ["GPUBENCH_PORT"]))
    http.server.HTTPServer(address, Handler).serve_forever()
"""
# As scikit-build-core's and meson-python's: it goes first, and knows each module by its name.
FINDER = """\
import importlib.util, os, sys
class Finder:
    def find_spec(name, path=None, target=None):
        stem = os.path.join({checkout!r}, *name.split("."))
        for file in (stem + "/__init__.py", stem + ".py"):
            if name.split(".")[0] == "engine" and os.path.exists(file):
                return importlib.util.spec_from_file_location(name, file)
sys.meta_path.insert(0, Finder)
"""
# It never imports the engine, and starts a worker that has none of its environment.
LATE = """\
import http.server, os, subprocess, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/late":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], env={})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"0")

http.server.HTTPServer(("127.0.0.1", int(os.environ["GPUBENCH_PORT"])), Handler).serve_forever()
"""
MODEL, KERNEL = "engine/model.py", "engine/csrc/kernel.cu"


class Engine:
    def __init__(self, project, install="wheel"):
        self.project, self.port, venv = project, free_port(), project.folder / "venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (site,) = venv.glob("lib/python*/site-packages")
        self.python = venv / "bin/python"
        self.root = site if install == "wheel" else project.folder / "checkout"
        (self.root / "engine").mkdir(parents=True)
        (self.root / "csrc").mkdir()
        (self.root / "engine/csrc").symlink_to("../csrc")  # as in FlashInfer's checkout
        files = {"engine/__init__.py": "", "engine/serve.py": SERVER}
        for name, text in (files | {MODEL: "ANSWER = 1\n", KERNEL: "slow\n"}).items():
            (self.root / name).write_text(text)
        (site / "finder.py").write_text(FINDER.format(checkout=str(self.root)))
        (site / "engine.pth").write_text({"finder": "import finder"}.get(install, str(self.root)))
        project.write("own/sitecustomize.py", "import sys; sys.customized = True")
        project.hosts(python=str(self.python))
        recipe = {"command": ["python", "-m", "engine.serve"], "port": self.port, "grace": "1s"}
        recipe |= {"ready": {"http": "/"}, "env": {"TRITON_CACHE_DIR": "/shared"}}
        recipe["env"]["PYTHONPATH"] = str(project.root / "own")
        project.write("recipes/app.yaml", yaml.safe_dump(recipe))

    def diff(self, name, changes):
        text = ""
        for path, new in changes.items():
            old = self.root / path
            before = (f"a/python/{path}", old.read_bytes()) if old.exists() else (NO_FILE, b"")
            text += unified(before[0], f"b/python/{path}", before[1], new.encode())
        self.project.write(name, text.encode())
        return ("--set", f"patches={name}")

    def launch(self, *flags, **options):
        return self.project.json("launch", "app", *flags, **options)

    def ask(self, path=""):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(direct.open(f"http://127.0.0.1:{self.port}{path}"))

    def installed(self):
        paths = [*(self.root / "engine").rglob("*"), *(self.root / "csrc").rglob("*")]
        return {path: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths}


@pytest.mark.parametrize("install", ["wheel", "path", "finder"])
def test_a_patch_reaches_every_process_and_leaves_the_package_alone(project, install):
    engine = Engine(project, install)
    # Python takes such bytecode without a look at its source.
    unchecked = ["-m", "compileall", "--invalidation-mode", "unchecked-hash", engine.root / MODEL]
    subprocess.run([engine.python, *unchecked], check=True, capture_output=True)
    changes = {MODEL: "from engine.new.value import ANSWER\n", KERNEL: "fast\n"}
    patch = engine.diff("fix.diff", changes | {"engine/new/value.py": "ANSWER = 2\n"})
    before = engine.installed()

    server = engine.launch(*patch)["server"]
    answer, kernel, cache, customized = engine.ask()
    assert (answer, kernel, customized) == (2, "fast\n", True)
    assert Path(cache).is_relative_to(server["folder"])
    assert engine.installed() == before
    assert [(p["source"], p["held_for"]) for p in server["patches"]] == [("fix.diff", "app")] * 3
    assert "+fast" in server["patches"][1]["diff"]
    assert {patch["state"] for patch in server["patches"]} == {"in place"}

    engine.launch("--replace")
    assert engine.ask() == [1, "slow\n", "/shared", True]
    assert not Path(server["folder"], "patched").exists()


def test_a_bad_patch_stops_nothing_and_a_rollback_keeps_the_old_diff(project):
    engine = Engine(project)
    good = engine.diff("fix.diff", {MODEL: "ANSWER = 2\n"})
    pid = engine.launch(*good)["server"]["pid"]
    invalid = engine.diff("invalid.diff", {MODEL: "ANSWER = (\n"})
    stranger = engine.diff("stranger.diff", {"enigne/model.py": "x = 1\n"})
    for flags, status, cause in [
        (invalid, 2, "the patched model.py is not valid Python"),
        (("--set", "patches=[fix.diff, invalid.diff]"), 2, "does not apply to python/engine/model"),
        (("--set", "patches=missing.diff"), 2, "there is no patch missing.diff"),
        (stranger, 3, "is in no package"),
    ]:
        assert cause in engine.launch("--replace", *flags, expect=status)["error"]["what"]
    project.run("ab", "app", "--replace", "--vary", "patches=null,invalid.diff", expect=2)
    assert project.json("ps")["servers"][0]["pid"] == pid

    fatal = engine.diff("fix.diff", {MODEL: "raise ValueError('oh no')\n"})
    result = engine.launch("--replace", "--rollback", *fatal, expect=1)
    assert "oh no" in result["error"]["what"]
    assert engine.ask()[0] == 2


def test_a_server_that_would_run_unpatched_is_never_called_ready(project):
    engine = Engine(project)
    patch = engine.diff("fix.diff", {MODEL: "ANSWER = 2\n"})
    result = engine.launch(*patch, "--set", "command=PYTHONPATH= python -m engine.serve", expect=1)
    assert "runs without its patches" in result["error"]["what"]

    other = project.write("engine/__init__.py").parent  # in the working folder, which comes first
    result = engine.launch(*patch, expect=1)
    assert f"but this Python takes {other.name} from" in result["error"]["what"]


def test_a_patch_that_does_not_reach_the_server_says_so_and_goes_with_it(project):
    engine = Engine(project)
    patch = engine.diff("fix.diff", {MODEL: "ANSWER = 2\n"})
    project.write("late.py", LATE)
    server = project.json("launch", "app", *patch, "--set", "command=[python, late.py]")["server"]
    assert server["patches"][0]["state"] == "not imported"
    engine.ask("/late")
    wait_until(lambda: "and so unpatched" in project.run("ps").stdout, "the doubt")

    supervisor = int(Path(f"/proc/{server['pid']}/stat").read_text().split()[3])
    os.kill(supervisor, signal.SIGKILL)
    project.run("stop", "app")
    assert not Path(server["folder"], "patched").exists()


def test_a_checkout_is_patched_where_the_command_finds_it_whatever_its_folder_is_called(project):
    engine = Engine(project)
    checkout = shutil.copytree(engine.root / "engine", project.folder / "dev/engine").parent
    patch = engine.diff("fix.diff", {MODEL: "ANSWER = 2\n"})
    project.hosts()
    command = f"command=[{engine.python}, -m, engine.serve]"
    server = engine.launch(*patch, "--set", command, "--set", f"cwd={checkout}")["server"]
    assert (server["patches"][0]["path"], engine.ask()[0]) == (str(checkout / MODEL), 2)

    (checkout / "engine").rename(checkout / "lib")
    (engine.root / "engine.pth").write_text("import finder")
    finder = FINDER.replace('*name.split(".")', '"lib", *name.split(".")[1:]')
    (engine.root / "finder.py").write_text(finder.format(checkout=str(checkout)))
    project.hosts(python=str(engine.python))
    (pulled,) = project.run("pull", "engine:model.py").stdout.split()
    Path(pulled).write_text("ANSWER = 3\n")
    assert project.json("diff", "-o", "fix.diff")["files"] == [MODEL]
    engine.launch(*patch, "--replace")
    assert engine.ask()[0] == 3

    (checkout / "lib/model.abi3.so").touch()
    assert "compiled module" in engine.launch(*patch, "--replace", expect=2)["error"]["what"]


def test_no_way_of_importing_leads_to_the_original(project, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.folder))
    engine, folder = Engine(project, "finder"), ServerFolder("app", 1)
    place = engine.root / "engine"
    (place / "script.py").write_text("import model; print(model.ANSWER)")
    contents = {"model.py": b"ANSWER = 2\n", "serve.py": None}
    files = {name: PackageFile("engine", place, place / name) for name in contents}
    Overlay(folder).create([FileChange(files[name], b"", contents[name]) for name in files])

    def python(*arguments):
        env = {"PYTHONPATH": str(folder.path / "patched/hook")}
        done = subprocess.run([engine.python, *arguments], env=env, capture_output=True, text=True)
        return done.stderr if done.returncode else done.stdout

    assert python(place / "script.py") == "2\n"
    assert "a patch has deleted engine.serve" in python("-c", "import engine.serve")
    assert "use `python -m`" in python(place / "model.py")
    (site,) = engine.python.parents[1].glob("lib/python*/site-packages")
    (site / "later.pth").write_text("import engine")
    assert "a .pth file imports it" in python("-c", "print('unpatched')")


def test_edits_to_pulled_files_become_a_diff_that_ab_compares(ssh_project):
    project, engine = ssh_project, Engine(ssh_project)
    project.run("pull", "engine:model.py", "engine:serve.py")
    pulled = project.root / ".gpubench/pulled/box/engine"
    assert "has been edited" in project.run("diff", expect=2).stderr
    (pulled / "model.py").write_text("from engine.new.value import ANSWER")
    (pulled / "model.py~").write_text("an editor's backup")
    project.write(pulled / "new/__init__.py")
    project.write(pulled / "new/value.py", "ANSWER = 3\n")
    made = project.json("diff", "-o", "patches/fix.diff")
    assert made["files"] == [MODEL, "engine/new/__init__.py", "engine/new/value.py"]
    assert project.run("diff").stdout == (project.root / "patches/fix.diff").read_text()

    ask = "import os, urllib.request as u; print(u.urlopen(os.environ['GPUBENCH_URL']).read()[1:2])"
    run = f"""echo "{{\\"answer\\": $(python -c "{ask}" | tr -dc 0-9)}}" """
    vary = ("--vary", "patches=null,patches/fix.diff", "--repeats", 1)
    result = project.json("ab", "app", *vary, "--run", run)["run"]
    attempts = [each["trials"][0]["attempts"][0] for each in result["serving"]["settings"]]
    assert [attempt["figures"] for attempt in attempts] == [{"answer": 1}, {"answer": 3}]
    said = "in a copy: engine:model.py (by patches/fix.diff, for app with patches=patches/fix"
    assert said in project.run("show").stdout

    (engine.root / MODEL).write_text("ANSWER = 'upgraded'\n")
    assert "not a diff" in project.run("diff", "-o", pulled / "model.py", expect=2).stderr
    assert "has changed since it was pulled" in project.run("diff", expect=4).stderr
