"""Copies the source files that traces name. Lines are found in those, as the server had them."""

import gzip
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Callable

from gpubench.agent.servers.store.root import root
from gpubench.contract import codec
from gpubench.contract.places import by_package
from gpubench.contract.traces import SOURCE_INDEX, CopiedSource, only_launches

_FRAME = re.compile(rb'"name": ?"([^"\n(]{1,1000}\.py)\(\d+\): ')
_BLOCK, _OVERLAP = 1 << 22, 1 << 11
_LARGEST = 2 << 20


def copy(
    traces: Iterable[Path], folders: Sequence[str], view: Callable[[Path], Path], into: Path
) -> None:
    """`folders` are the server's sys.path, and `view` is how we reach a path of the server's."""
    known = into / SOURCE_INDEX  # of a group's other members
    index = json.loads(known.read_text()) if known.exists() else {}
    # PyTorch also leaves ~/.local off a name, and a patched launch's copies lie below that.
    starts = (*map(Path, folders), Path.home() / ".local", *root().parents)
    for name in sorted({name for trace in traces for name in _files_in(trace)}):
        paths = (Path(os.path.normpath(folder / name)) for folder in starts)
        with suppress(OSError, StopIteration):
            path = next(path for path in paths if view(path).is_file())
            if not only_launches(name) and view(path).stat().st_size <= _LARGEST:
                target = _target(path, view)
                kept = _keep(view(path).read_bytes(), into, target)
                found = codec.encode(CopiedSource(target, kept))
                if index.setdefault(name, found) != found:  # two files, and no telling which
                    index[name] = codec.encode(CopiedSource(target, ""))
    if index:
        known.write_text(json.dumps(index))


def _keep(content: bytes, into: Path, target: str) -> str:
    """Another member's version of a file goes into a numbered folder."""
    name = kept = target.replace(":", "/", 1).lstrip("/")
    versions = itertools.count(2)
    while (into / kept).exists() and (into / kept).read_bytes() != content:
        kept = f"{next(versions)}/{name}"
    (into / kept).parent.mkdir(parents=True, exist_ok=True)
    (into / kept).write_bytes(content)
    return kept


def _files_in(trace: Path) -> Iterator[str]:
    """The laptop reports a damaged trace."""
    opened = gzip.open if trace.suffix == ".gz" else open
    with suppress(EOFError, OSError, zlib.error), opened(trace, "rb") as file:
        tail = b""
        while block := file.read(_BLOCK):
            yield from map(os.fsdecode, set(_FRAME.findall(tail + block)))
            tail = block[-_OVERLAP:]


def _target(path: Path, view: Callable[[Path], Path]) -> str:
    """By its package where it has one: the copy that a patched launch runs ends with the launch."""
    if installed := by_package(str(path)):
        return installed
    packages = [folder for folder in path.parents if view(folder / "__init__.py").is_file()]
    return f"{packages[-1].name}:{path.relative_to(packages[-1])}" if packages else str(path)
