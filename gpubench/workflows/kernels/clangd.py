"""compile_commands.json, so that clangd finds on the laptop what nvcc finds on the host."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.build import Target
from gpubench.contract.manifest import key_of
from gpubench.contract.package import HARNESS
from gpubench.contract.site import Site
from gpubench.contract.toolchain import candidates
from gpubench.storage import stored
from gpubench.workflows.tree.scan import Tree

FILE = "compile_commands.json"
# clangd looks in the root, so a link there leads here. A sync leaves such a link out.
LINK = f".gpubench/{FILE}"

# clang includes these in every CUDA file. CUDA 13 has dropped one; the other comes with cuRAND.
_OPTIONAL_HEADERS = ("texture_fetch_functions.h", "curand_mtgp32_kernel.h")
_TAKES_A_VALUE = ("-D", "-U", "-I", "-isystem", "-include", "-std")


class _Described(NamedTuple):
    key: str


def write_database(tree: Tree, targets: Iterable[Target]) -> None:
    """A compile_commands.json that is already in the root is someone else's."""
    root = tree.root
    stamp, described = root / ".gpubench/described.json", _Described(key_of(tree.hash, str(root)))
    if stored.load_cached(stamp, _Described) == described and (root / LINK).exists():
        return
    cuda = _cuda_options(root / ".gpubench/clangd")
    entries = [
        {
            "directory": str(root),
            "file": str(root / source),
            "arguments": [
                "clang" if source.endswith(".c") else "clang++",
                *(cuda if source.endswith(".cu") else ()),
                *_portable(target.flags, source),
                *(f"-I{folder}" for folder in (*target.include, HARNESS / "include")),
                *("-c", str(root / source)),
            ],
        }
        for target in targets
        for source in target.sources
    ]
    stored.write_atomically(root / LINK, json.dumps(entries, indent=1).encode())
    stored.save(stamp, described)
    if entries:  # an empty one would hide the one in a CMake project's own build folder
        with suppress(OSError):
            (root / FILE).symlink_to(LINK)


def _cuda_options(stand_ins: Path) -> list[str]:
    """The host's side only, which needs no architecture: clang may not know the newest."""
    options = ["-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"]
    for name in _OPTIONAL_HEADERS:
        stored.write_atomically(stand_ins / name, b"")
    options.append(f"-idirafter{stand_ins}")
    nvccs = candidates(Site("", ""), {"PATH": os.defpath, **os.environ})
    roots = (Path(nvcc).resolve().parents[1] for nvcc in nvccs)
    if root := next((root for root in roots if (root / "include/cuda.h").exists()), None):
        options += [f"--cuda-path={root}", f"-isystem{root}/include/cccl"]
    return options


def _portable(flags: tuple[str, ...], source: str) -> Iterator[str]:
    """Those of nvcc's flags that decide what the code means, as clang spells them."""
    words = iter(flags)
    for flag in words:
        flag = re.sub(r"^--std", "-std", flag)
        if flag in _TAKES_A_VALUE:
            flag += ("=" if flag == "-std" else "") + next(words, "")
        if flag.startswith(_TAKES_A_VALUE) and not (
            flag.startswith("-std") and source[-2:] == ".c"
        ):
            yield flag
