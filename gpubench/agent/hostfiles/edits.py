"""Turns the laptop's edits to pulled files into a diff. Only the host has the originals."""

import os
from pathlib import Path

from gpubench.agent.context import Context
from gpubench.agent.hostfiles import diffs, patches
from gpubench.contract.errors import BadInput, Refused
from gpubench.contract.patches import EditedFile


def diff(context: Context, files: tuple[EditedFile, ...]) -> str:
    return "".join(map(_diff, files))


def _diff(file: EditedFile) -> str:
    present = Path(file.path).read_bytes() if os.path.isfile(file.path) else None
    if file.pulled != ("" if present is None else patches.digest_of(present)):
        raise Refused(
            "the host's copy has changed since it was pulled, and the diff would undo that"
            if file.pulled
            else "the host has a file of this name, which was never pulled",
            where=file.path,
            fix="if you pushed it, `gpubench push --revert` it; otherwise `gpubench pull --force`"
            " fetches it and keeps yours beside it",
        )
    if b"\0" in file.content + (present or b""):
        raise BadInput(f"{file.name} is binary, and a diff holds only text")
    old, new = f"a/{file.name}", f"b/{file.name}"
    header = f"diff --git {old} {new}\n"
    if present is None:
        return f"{header}new file mode 100644\n" + diffs.unified(
            diffs.NO_FILE, new, b"", file.content
        )
    return header + diffs.unified(old, new, present, file.content)
