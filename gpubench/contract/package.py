"""Where this copy of gpubench is, installed on the laptop or in a host's cache, and its files."""

import hashlib
import os
from pathlib import Path

# The folder that holds this copy of the `gpubench` package.
BUNDLE = Path(__file__).parents[2]
HARNESS = BUNDLE / "gpubench" / "harness"
AGENT = BUNDLE / "gpubench" / "agent"

# What runs on a host, or is compiled there.
PARTS = ("agent", "contract", "harness", "storage")
# Isolated and without `site`: the host's packages neither slow the agent nor break it. In UTF-8
# mode, as the laptop is, so that a file's name has the same bytes at both ends in any locale.
PYTHON_FLAGS = "-ISXutf8"


def bundled_names() -> list[str]:
    """The files that a host is sent, from `BUNDLE`."""
    found, above = ["gpubench/__init__.py"], os.path.join(BUNDLE, "")
    for part in PARTS:
        for folder, folders, names in os.walk(f"{above}gpubench/{part}"):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            inside = folder.removeprefix(above)
            found += (f"{inside}/{name}" for name in sorted(names) if name != "__pycache__")
    return found


def bundled_files() -> dict[str, bytes]:
    files = {}
    for name in bundled_names():
        with open(f"{BUNDLE}/{name}", "rb", buffering=0) as file:
            files[name] = file.read()
    return files


def version_of(files: dict[str, bytes]) -> str:
    """The name of their folder in a host's cache."""
    digest = hashlib.sha256()
    for name, content in files.items():
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()[:16]
