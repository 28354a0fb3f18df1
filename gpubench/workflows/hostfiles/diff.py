"""`gpubench diff`: edits to pulled files, as a diff for a recipe's `patches`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.errors import BadInput
from gpubench.contract.files import split_package
from gpubench.contract.patches import MAKE_DIFF, EditedFile
from gpubench.contract.places import installed_path
from gpubench.storage import stored
from gpubench.workflows.hostfiles import copies
from gpubench.workflows.hostfiles.sources import PulledFrom, PullRecords
from gpubench.workflows.hosts import download
from gpubench.workflows.hosts.remote import Remote

# What editors, `patch` and `pull --force` leave beside a file.
_LITTER = re.compile(r"[.#].*|.*(~|\.(pyc|orig|rej|bak|mine)(\.?\d+)?)")
_DIFF = re.compile(rb"^(diff --git |@@ -\d)", re.MULTILINE)


class MadeDiff(NamedTuple):
    host: str
    files: tuple[str, ...]
    diff: str
    path: str  # where it was written, if anywhere


def make(remote: Remote, named: Sequence[Path], output: Path | None) -> MadeDiff:
    """Without any `named` files or folders, of all that was pulled from the host's packages."""
    state, here = remote.project.state, remote.command_line.folder
    if output:
        _require_replaceable(here / output)
    mirror = copies.mirror_of(state, remote.host.name)
    for path in named:
        if not (here / path).exists():
            raise BadInput(
                f"there is no file {path}", fix="name a copy that `gpubench pull` printed"
            )
    roots = [(here / path).resolve() for path in named] or [mirror.resolve()]
    chosen = sorted({file for root in roots for file in _files(root)})
    records = PullRecords(state)
    known = {file: records.of(file) for file in {*chosen, *_files(mirror.resolve())}}
    pulled = {file: source for file, source in known.items() if source and _name(source)}
    edits = []
    for file in chosen:
        if source := pulled.get(file):
            if download.content_of(file) != source.pulled:
                digest = source.pulled.digest
                edits.append(EditedFile(source.path, _name(source), digest, file.read_bytes()))
        elif not known[file] and (new := _new_file(file, pulled)):
            edits.append(new)
        elif file in roots:
            fix = "pull it as `package:path`, or put a new file beside one that was"
            raise BadInput("this file was not pulled from a package", where=str(file), fix=fix)
    if not edits:
        fix = "`gpubench pull PACKAGE:PATH` fetches a file; edit that copy"
        raise BadInput(
            "no file pulled from a package has been edited", where=str(roots[0]), fix=fix
        )
    text = remote.call(MAKE_DIFF, tuple(edits))
    if output:
        (here / output).parent.mkdir(parents=True, exist_ok=True)
        stored.write_atomically(here / output, os.fsencode(text))
    return MadeDiff(remote.host.name, tuple(edit.name for edit in edits), text, str(output or ""))


def _require_replaceable(path: Path) -> None:
    content = path.read_bytes() if path.is_file() else b""
    if path.is_dir() or (content.strip() and not _DIFF.search(content)):
        fix = "--output names the diff to write, such as patches/NAME.diff"
        raise BadInput("this is not a diff, so it was not replaced", where=str(path), fix=fix)


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for path in root.rglob("*"):
        if path.is_file() and not any(map(_LITTER.fullmatch, path.relative_to(root).parts)):
            yield path


def _name(source: PulledFrom) -> str:
    """From above its package; empty outside any."""
    if installed := installed_path(source.path):
        return installed
    if not (named := split_package(source.in_package)):
        return ""
    # A checkout's folder need not have the name that it is imported by.
    package, inside = named[0].replace("-", "_").replace(".", "/"), Path(named[1]).parts
    return "/".join([package, *inside]) if inside else package + Path(source.path).suffix


def _new_file(file: Path, pulled: Mapping[Path, PulledFrom]) -> EditedFile | None:
    """It belongs to the package of its nearest neighbour that was pulled."""
    for folder in file.parents:
        for neighbour, source in pulled.items():
            if neighbour.is_relative_to(folder):
                levels, name = len(neighbour.relative_to(folder).parts), Path(_name(source))
                if levels < len(name.parts):
                    above = (path.parents[levels - 1] for path in (Path(source.path), name))
                    path, new_name = (str(each / file.relative_to(folder)) for each in above)
                    return EditedFile(path, new_name, "", file.read_bytes())
    return None
