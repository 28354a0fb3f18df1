"""CMake and ninja: whether a host has them, and their wheels if it has not."""

from typing import NamedTuple

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.site import Site

# For ctest's --output-junit, and for all that CMake may ask of ninja.
OLDEST_CMAKE, OLDEST_NINJA = "3.21", "1.10"


class BuildTool(NamedTuple):
    name: str  # of the program, and of its package on PyPI
    oldest: str


class ToolsWanted(NamedTuple):
    site: Site
    tools: tuple[BuildTool, ...]


class ToolsLacking(NamedTuple):
    tools: tuple[BuildTool, ...]
    machine: str  # as `uname -m`
    glibc: str  # its version; empty with another C library


class ToolWheel(NamedTuple):
    tool: BuildTool
    content: bytes


def tools_for_cmake(oldest_cmake: str) -> tuple[BuildTool, BuildTool]:
    return BuildTool("cmake", oldest_cmake), BuildTool("ninja", OLDEST_NINJA)


FIND_BUILD_TOOLS = Call("build.cmake.tools:lacking", ToolsWanted, ToolsLacking)
INSTALL_BUILD_TOOL = Call("build.cmake.tools:install", ToolWheel, NOTHING)
