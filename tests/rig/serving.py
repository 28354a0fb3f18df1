"""Recipes for the paced server and for llama-server, in a project."""

import sys
from pathlib import Path

import yaml

from tests.rig import paced_server
from tests.rig.model import write_model
from tests.rig.paced_server import free_port, requests_in

TRACE = Path(__file__).parents[1] / "results/traces/decode-TP-0.trace.json.gz"
SHORT = ("--requests", 4, "--input-len", 16, "--output-len", 8)


def paced_recipe(project, args=None, **keys):
    """Writes paced.yaml, and returns a function that lists the requests served so far."""
    project.write("paced_server.py", Path(paced_server.__file__).read_bytes())
    journal = project.folder / "requests.jsonl"
    command = [sys.executable, "-IS", "paced_server.py"]
    _write(project, "paced", command, {"journal": str(journal), **(args or {})}, keys)
    return lambda: requests_in(journal)


def llama_recipe(project, llama_server, **keys):
    """Writes llama.yaml, and returns its URL. The host has 0.gguf and 1.gguf, which differ."""
    models = [write_model(project.folder / f"{seed}.gguf", seed) for seed in (0, 1)]
    args = {"model": str(models[0]), "threads": 1, "parallel": 4, "metrics": True}
    return _write(project, "llama", [str(llama_server)], args, {"engine": "llama.cpp", **keys})


def _write(project, name, command, args, keys):
    port = free_port()
    recipe = {"command": command, "args": {"port": port, **args}, "port": port}
    recipe |= {"ready": {"http": "/health"}, **keys}
    project.write(f"{name}.yaml", yaml.safe_dump(recipe, sort_keys=False))
    return f"http://127.0.0.1:{port}"
