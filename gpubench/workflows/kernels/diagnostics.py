"""Rewrites the places in a compiler's messages so that an editor on the laptop can open them."""

import os
import re
from pathlib import Path

from gpubench.contract.package import BUNDLE
from gpubench.contract.places import tree_path
from gpubench.workflows.tree.scan import Tree

# nvcc writes `file(12)`. gcc writes `file:12`, also after `from`, and the linker after a semicolon.
_PLACE = re.compile(
    r"(?:^|(?<=from )|(?<=; ))(?P<path>[^\s:][^:\n]*?)"
    r"(?:\((?P<nvcc>\d+)\)(?=:)|:(?P<gcc>\d+)(?=[:,]))",
    re.MULTILINE,
)
_IN_THE_AGENT = re.compile(r".*/gpubench/agents/\w+/(gpubench/.*)")


def localise(text: str, tree: Tree, host_dir: str, here: Path) -> str:
    """Places become `path:line`, from the folder `here` if the file is below it."""

    def rewrite(match: re.Match[str]) -> str:
        lead, found, path = match["path"].rpartition("from ")
        if ours := _IN_THE_AGENT.fullmatch(path):
            local = BUNDLE / os.path.normpath(ours[1])
        elif name := tree_path(path, tree.manifest, host_dir):
            local = tree.root / name
        else:
            return match[0]
        shown = local.relative_to(here) if local.is_relative_to(here) else local
        return f"{lead}{found}{shown}:{match['nvcc'] or match['gcc']}"

    return _PLACE.sub(rewrite, text)
