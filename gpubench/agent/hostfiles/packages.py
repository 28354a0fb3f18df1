"""Finds where a Python keeps a package, without importing it."""

import json
import os
from collections.abc import Mapping

from gpubench.agent.process import commands
from gpubench.contract.errors import HostError

_TIMEOUT_S = 60

# Runs in the user's Python, whose .pth files and editable installs only it can interpret.
# `find_spec` would import the parents of a dotted name, so those are followed on disk.
_FINDER = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, json, os

def module(name):
    top, *rest = name.split(".")
    spec = importlib.util.find_spec(top)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    paths = [os.path.join(place, *rest) for place in places or ()]
    return [p + end for p in paths for end in ("", ".py") if os.path.isabs(p)
            and os.path.exists(p + end)]

def distribution(name):
    from importlib import metadata
    try:
        files = metadata.files(name) or ()
    except metadata.PackageNotFoundError:
        return []
    tops = {}
    for file in files:
        top = file.parts[0]
        if top != ".." and not top.endswith("-info") and "__pycache__" not in file.parts:
            path = file.locate()
            tops.setdefault(top, []).append(str(path.parent if file.parts[1:] else path))
    return sorted(map(os.path.commonpath, tops.values()))

name = sys.argv[1]
places = module(name) or module(name.replace("-", "_"))
places = places or (distribution(name) if sys.argv[2:] else [])
print("\\n" + json.dumps([[os.path.abspath(place) for place in places], sys.executable]))
"""


def find(name: str, python: str, env: Mapping[str, str]) -> tuple[list[str], str]:
    """The folders or files of a module, or failing that of a distribution; and who was asked."""
    return _ask(python, env, name, "or a distribution")


def of_module(name: str, python: str, env: Mapping[str, str]) -> list[str]:
    return _ask(python, env, name)[0]


def _ask(python: str, env: Mapping[str, str], name: str, *more: str) -> tuple[list[str], str]:
    fix = "name the right one with --python, or as `python` in hosts.yaml"
    try:
        done = commands.run([python, "-B", "-c", _FINDER, name, *more], env, timeout_s=_TIMEOUT_S)
    except OSError as error:
        why = "it is a folder; a venv's is bin/python" if os.path.isdir(python) else error.strerror
        raise HostError(f"{python} does not run", evidence=why or "", fix=fix) from None
    try:
        places, executable = json.loads(done.stdout.splitlines()[-1])
    except (IndexError, TypeError, ValueError):
        evidence = done.stderr[-2000:].strip()
        raise HostError(f"{python} could not look for {name}", evidence=evidence, fix=fix) from None
    return list(dict.fromkeys(places)), executable
