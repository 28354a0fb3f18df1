"""`gpubench init`."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from gpubench.config import hosts, targets
from gpubench.config.guessing.build_file import build_file
from gpubench.config.guessing.guesses import guesses
from gpubench.config.guessing.sources import Sources, folder_of, outermost, within
from gpubench.contract.errors import BadInput
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.tree.scan import paths_in

_TEMPLATE = Path(__file__).parents[1] / "template"


class GuessedTarget(NamedTuple):
    name: str
    found: str
    bench_to_check: bool  # it is written as a comment


class Initialised(NamedTuple):
    root: str
    written: tuple[str, ...]
    kept: tuple[str, ...]  # already there, and left as they were
    guessed: tuple[GuessedTarget, ...] = ()


def init(command_line: CommandLine, folder: Path) -> Initialised:
    root, written, kept = command_line.folder / folder, [], []
    files, guessed = _plan(root)
    for name, content in files.items():
        try:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(root / name):
                kept.append(name)
                continue
            with (root / name).open("xb") as file:
                file.write(content)
        except OSError as error:
            what = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            raise BadInput(f"cannot write {name}: {what}", where=str(error.filename)) from None
        written.append(name)
    return Initialised(str(root), tuple(written), tuple(kept), guessed)


def _plan(root: Path) -> tuple[dict[str, bytes], tuple[GuessedTarget, ...]]:
    """The example is for a project that has nothing of its own to describe."""
    paths = (p for p in sorted(_TEMPLATE.rglob("*")) if "__pycache__" not in p.parts)
    example = {str(p.relative_to(_TEMPLATE)): p.read_bytes() for p in paths if p.is_file()}
    if not root.is_dir() or (root / "kernels/saxpy").is_dir():
        return example, ()
    if os.path.lexists(root / targets.FILE):
        return {hosts.FILE: example[hosts.FILE], targets.FILE: b""}, ()
    files = set(paths_in(root, _excluded(root)))
    signs = (path for path in files if path.endswith(("/CMakeCache.txt", "/pyvenv.cfg")))
    local = outermost(map(folder_of, signs))
    files = {path for path in files if not any(within(path, folder) for folder in local)}
    in_folders = {path for path in files if path.startswith("kernels/") and path.count("/") > 1}
    sources = Sources(root, files)
    compiled = in_folders.intersection(sources.named("*.cu", "*.cpp", "*.cc", "*.c", "*.py"))
    # kernels/NAME/ is also where many a project keeps sources for a build of its own.
    convention = not compiled or any("gpubench" in sources.text(path) for path in compiled)
    found = guesses(Sources(root, files - in_folders) if convention else sources)
    if not found:
        return ({hosts.FILE: example[hosts.FILE]} if compiled else example), ()
    described = os.fsencode(build_file(found, convention))
    guessed = tuple(GuessedTarget(each.name, each.found, bool(each.benches)) for each in found)
    exclude = f"exclude: {json.dumps([f'/{each}/' for each in local])}  # made on this machine\n"
    hosts_file = (exclude.encode() if local else b"") + example[hosts.FILE]
    return {hosts.FILE: hosts_file, targets.FILE: described}, guessed


def _excluded(root: Path) -> tuple[str, ...]:
    try:
        return tuple(hosts.load(root).exclude)
    except (BadInput, OSError):  # there is none yet, or the next command will say what is wrong
        return ()
