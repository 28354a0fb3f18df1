"""Builds a `cmake` target."""

import os
from pathlib import Path

from gpubench.agent.build import defines
from gpubench.agent.build.cmake import manifest, tools
from gpubench.agent.build.cmake.configure import Configured, configure
from gpubench.agent.build.cmake.steps import MANIFEST, Ninja
from gpubench.agent.build.traced import TracedBuild
from gpubench.agent.process.commands import output_of
from gpubench.contract.build import CMakeProject
from gpubench.contract.build_tools import tools_for_cmake
from gpubench.contract.manifest import key_of
from gpubench.storage import stored
from gpubench.storage.hashing import read_content


def build_project(build: TracedBuild, project: CMakeProject) -> tuple[dict[str, Path], str]:
    """Returns its programs and libraries, and the ctest that goes with its CMake."""
    cmake, ninja = (tools.require(each, build.env) for each in tools_for_cmake(project.version))
    folders = dict.fromkeys(os.path.dirname(tool.path) for tool in (cmake, ninja))
    build.env["PATH"] = os.pathsep.join([build.env["PATH"], *folders])
    configured = configure(build, project, cmake, ninja)

    given = build.target.defines
    macros = {name: value for name, value in given.items() if name not in configured.variables}
    # For an nvcc that one of the project's own commands starts.
    build.env |= defines.for_own_build(build.env, macros)
    flags = defines.without(build.target.flags, given)
    additions = manifest.Additions(() if project.keep_arch else build.archs, flags, macros)
    runner = Ninja(build, ninja.path)
    if _write_manifest(build.folder, configured, additions):
        # The program of a target that is gone must not be found.
        cleaning = [ninja.path, "-C", str(build.folder), "-f", MANIFEST, "-t", "cleandead"]
        output_of(cleaning, build.env)
    runner.run(project.targets)

    paths = {name: Path(path) for name, path in configured.artifacts.items()}
    ctest = os.path.join(os.path.dirname(os.path.realpath(cmake.path)), "ctest")
    return {name: path for name, path in paths.items() if path.exists()}, ctest


def _write_manifest(folder: Path, configured: Configured, additions: manifest.Additions) -> bool:
    """Unless it is as it would be."""
    stamp = f"# {key_of(configured.run, additions, read_content(manifest.__file__))}\n".encode()
    if (path := folder / MANIFEST).exists():
        with path.open("rb") as file:
            if file.readline() == stamp:
                return False
    build, rules = (os.fsdecode((folder / n).read_bytes()) for n in ("build.ninja", manifest.RULES))
    stored.write_atomically(path, stamp + os.fsencode(manifest.rewritten(build, rules, additions)))
    return True
