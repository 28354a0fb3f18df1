"""Unpacks the agent on a host. It is piped to Python as text, so it imports nothing of ours."""

import os
import shutil
import sys
import tempfile


def install(folder: str, files: "dict[str, bytes]", success: str) -> None:
    """Exits 0 either way, since another Python would do no better."""
    try:
        _unpack(folder, files)
    except OSError as error:
        print(error, file=sys.stderr)
    else:
        print(success, end="")


def _unpack(folder: str, files: "dict[str, bytes]") -> None:
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    draft = tempfile.mkdtemp(dir=os.path.dirname(folder))
    try:
        for name, content in files.items():
            path = os.path.join(draft, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(content)
        os.rename(draft, folder)
    except OSError:
        shutil.rmtree(draft)
        if not os.path.isdir(folder):  # otherwise another command won the race
            raise
