"""The keys of a target that has a build of its own: `cmake` and `extension`."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from gpubench.config.node import Node
from gpubench.contract.arch import version_key
from gpubench.contract.build import CMakeProject
from gpubench.contract.build_tools import OLDEST_CMAKE

_REQUIRED = re.compile(
    r"^\s*cmake_minimum_required\s*\(\s*VERSION\s+\"?(\d+(?:\.\d+){1,2})", re.I | re.M
)
# The CMake that first read each version of CMakePresets.json.
_READS_PRESETS = {4: "3.23", 5: "3.24", 6: "3.25", 7: "3.27", 8: "3.28", 9: "3.30", 10: "3.31"}
# gpubench chooses the generator and both folders.
_OURS = re.compile(r"-[GSB]|--(build|install|fresh)$")


def cmake_of(node: Node, root: Path, files: Collection[str]) -> CMakeProject:
    """A mapping, or its `source` alone."""
    if isinstance(node.value, str):
        node = node._replace(value={"source": node})
    fields = node.fields("source", "options", "targets", "version", "keep_arch")
    place = fields["source"] if "source" in fields else node._replace(value=".")
    source = folder_with("CMakeLists.txt", place, files)
    for option in fields["options"].sequence():
        if _OURS.match(option.line()):
            fix = "gpubench builds with ninja, in a folder of its own"
            raise option.error(f"has {option.text()}", fix)
    text = (root / source / "CMakeLists.txt").read_text(errors="replace")
    versions = [OLDEST_CMAKE, *_REQUIRED.findall(text)]
    if any(option.startswith("--preset") for option in fields["options"].texts()):
        versions += _for_presets(root / source / "CMakePresets.json")
    versions += [fields["version"].parsed(_version)] if "version" in fields else []
    return CMakeProject(
        source,
        fields["options"].texts(),
        tuple(each.line() for each in fields["targets"].sequence()),
        max(versions, key=version_key),
        fields.get("keep_arch", Node.boolean, False),
    )


def folder_with(name: str, node: Node, files: Collection[str]) -> str:
    folder = posixpath.normpath(node.line())
    if posixpath.normpath(f"{folder}/{name}") not in files:
        fix = "name its folder from the project's root; excluded files do not count"
        raise node.error(f"is {node.text()}, which has no {name}", fix)
    return folder


def _for_presets(path: Path) -> list[str]:
    """CMake itself says what is wrong with the file."""
    text = path.read_text(errors="replace") if path.is_file() else ""
    found = re.search(r'"version"\s*:\s*(\d+)', text)
    return [cmake for number, cmake in _READS_PRESETS.items() if found and number <= int(found[1])]


def _version(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+){1,2}", text):
        raise ValueError("a version such as 3.28")
    return text
