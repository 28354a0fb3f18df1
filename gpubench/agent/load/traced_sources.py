"""Copies the source files that traces name. Lines are found in those, as the server had them."""

import gzip
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Callable

from gpubench.contract import codec
from gpubench.contract.traces import SOURCE_INDEX, CopiedSource, only_launches

_FRAME = re.compile(rb'"name": ?"([^"\n(]{1,1000}\.py)\(\d+\): ')
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/([^/]+)/(.+)")
_BLOCK, _OVERLAP = 1 << 22, 1 << 11
_LARGEST = 2 << 20


def copy(
    traces: Iterable[Path], folders: Sequence[str], view: Callable[[Path], Path], into: Path
) -> None:
    """`folders` are the server's sys.path, and `view` is how we reach a path of the server's."""
    index = {}
    for name in sorted({name for trace in traces for name in _files_in(trace)}):
        paths = (Path(os.path.normpath(Path(folder, name))) for folder in (*folders, "/"))
        with suppress(OSError, StopIteration):
            path = next(path for path in paths if view(path).is_file())
            if not only_launches(name) and view(path).stat().st_size <= _LARGEST:
                target = _target(path, view)
                kept = into / target.replace(":", "/", 1).lstrip("/")
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(view(path), kept)
                index[name] = CopiedSource(target, str(kept.relative_to(into)))
    if index:
        known = into / SOURCE_INDEX  # of a group's other members
        earlier = json.loads(known.read_text()) if known.exists() else {}
        known.write_text(json.dumps({**earlier, **codec.encode(index)}))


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
    if installed := _INSTALLED.fullmatch(str(path)):
        return f"{installed[1]}:{installed[2]}"
    packages = [folder for folder in path.parents if view(folder / "__init__.py").is_file()]
    return f"{packages[-1].name}:{path.relative_to(packages[-1])}" if packages else str(path)
