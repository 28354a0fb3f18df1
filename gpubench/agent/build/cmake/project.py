"""Builds a `cmake` target."""

import os
import shutil
from pathlib import Path

from gpubench.agent.build import defines
from gpubench.agent.build.builder import building
from gpubench.agent.build.cmake import manifest, tools
from gpubench.agent.build.cmake.configure import HARNESS_COPY, Configured, configure
from gpubench.agent.build.cmake.steps import MANIFEST, Ninja
from gpubench.agent.build.traced import TracedBuild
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
    _write_manifest(build, project, configured)
    if (runner := Ninja(build, ninja.path)).tidy():
        configured = configure(build, project, cmake, ninja, "a custom command is gone")
    if configured.uses_harness:
        _provide_harness(build)
    # For an nvcc that one of the project's own commands starts.
    build.env |= defines.for_own_build(build.env, _macros(build, configured))
    runner.run(_goals(build, project, configured))

    paths = {name: Path(path) for name, path in configured.artifacts.items()}
    ctest = os.path.join(os.path.dirname(os.path.realpath(cmake.path)), "ctest")
    return {name: path for name, path in paths.items() if path.exists()}, ctest


def _provide_harness(build: TracedBuild) -> None:
    """An archive that is as it was keeps its date, so nothing is linked again."""
    copy = build.folder / HARNESS_COPY
    with building(build.job, build.tree, build.toolchain, build.archs, build.settings) as builder:
        made = builder.harness_archive(build.target)
        if not copy.exists() or read_content(copy) != made.entry.content:
            shutil.copyfile(made.path, copy)


def _goals(build: TracedBuild, project: CMakeProject, configured: Configured) -> list[str]:
    """Also the programs that will run, which a project often leaves out of `all`."""
    entries = build.target.tests + build.target.benches
    named = [entry.path for entry in entries if entry.path in configured.artifacts]
    if not project.targets and any(entry.framework == "ctest" for entry in entries):
        named += configured.tested
    paths = (os.path.relpath(configured.artifacts[name], build.folder) for name in named)
    return [*dict.fromkeys([*(project.targets or ["all"]), *paths])]


def _macros(build: TracedBuild, configured: Configured) -> dict[str, str]:
    """What was given with -D, and is none of the project's options."""
    return {n: value for n, value in build.target.defines.items() if n not in configured.variables}


def _write_manifest(build: TracedBuild, project: CMakeProject, configured: Configured) -> None:
    """Unless it is as it would be."""
    flags = defines.without(build.target.flags, build.target.defines)
    archs = () if project.keep_arch else build.archs
    additions = manifest.Additions(archs, flags, _macros(build, configured))
    stamp = f"# {key_of(configured.run, additions, read_content(manifest.__file__))}\n".encode()
    if (path := build.folder / MANIFEST).exists():
        with path.open("rb") as file:
            if file.readline() == stamp:
                return
    main, rules = (os.fsdecode((build.folder / n).read_bytes()) for n in manifest.CMAKES_OWN)
    stored.write_atomically(path, stamp + os.fsencode(manifest.rewritten(main, rules, additions)))
