"""Another revision of gpubench itself, to run beside this one."""

import io
import subprocess
import tarfile

from tests.rig.tools import CHECKOUT

RELEASE = "c09f3e8"


def unpack(revision, folder, *more_paths):
    """Returns the folder to put on PYTHONPATH, or None if the history lacks that revision."""
    command = ["git", "-C", CHECKOUT, "archive", revision, "gpubench", *more_paths]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        return None
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
