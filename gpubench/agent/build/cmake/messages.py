"""What CMake says as it configures, and what to do when that fails."""

import os
import re

from gpubench.agent.build.nvcc import explained
from gpubench.agent.build.traced import TracedBuild
from gpubench.contract.build import CMakeProject
from gpubench.contract.errors import Error, Failed

_PLACE = re.compile(r"^(CMake \w+(?: \w+)?(?: \(\w+\))?) at (.+?):(\d+)( \(\w+\))?:$", re.M)
# Its account of its progress, and its remarks on the options that we gave it.
_CHATTER = re.compile(r"-- |Not searching|The (--no-warn-unused-cli|no-dev) option|\s*$")
_MISSING = re.compile(r'Could NOT find (\S+)|configuration file provided by\s+"([^"]+)"')
_NOT_IN_THE_TOOLKIT = re.compile(r"\bCUDA::(\w+)")
_NOT_FETCHED = re.compile(r"Each download failed|Failed to clone repository")


def tidied(said: str, project: CMakeProject) -> str:
    """With places as compilers write them."""

    def place(found: re.Match[str]) -> str:
        path = os.path.normpath(os.path.join(project.source, found[2]))
        return f"{path}:{found[3]}: {found[1]}{found[4] or ''}:"

    lines = (line for line in said.splitlines() if not _CHATTER.match(line))
    return _PLACE.sub(place, "\n".join(lines))


def failure(build: TracedBuild, project: CMakeProject, version: str, said: str) -> Error:
    what = f"CMake {version} cannot configure {build.target.name}"
    error = explained(build.job, build.toolchain, what, tidied(said, project))
    if not isinstance(error, Failed):
        return error
    return error.problem._replace(fix=_advice(said.partition("CMake Error")[2])).error()


def _advice(errors: str) -> str:
    if "Parse error." in errors:
        return ""
    if _NOT_FETCHED.search(errors):
        option = "-DFETCHCONTENT_SOURCE_DIR_NAME=FOLDER"
        return f"if the host has no network, give it a copy, and name that in `options`: {option}"
    if library := _NOT_IN_THE_TOOLKIT.search(errors):
        option = f"-DCUDA_{library[1]}_LIBRARY=FILE"
        return f"if this nvcc's toolkit lacks it, name another `cuda`, or add {option} to `options`"
    if missing := _MISSING.search(errors):
        name, option = missing[1] or missing[2], "-DCMAKE_PREFIX_PATH=~/deps"
        return f"say in `options` where the host has {name} ({option}), or turn off what needs it"
    return "under `cmake`, `options` sets the project's options, and `version` gets a newer CMake"
