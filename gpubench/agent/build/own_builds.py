"""Builds a `cmake` or `extension` target, in a workspace of its own."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree import workspaces
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.agent.tree.workspaces import Workspace
from gpubench.contract.arch import Arch
from gpubench.contract.build import BuildSettings, Target
from gpubench.contract.manifest import key_of
from gpubench.contract.toolchain import Toolchain


class OwnBuild(NamedTuple):
    workspace: Workspace
    files: dict[str, Path]  # its programs and libraries
    env: dict[str, str]  # for its tests and benches
    ctest: tuple[str, ...] = ()  # the command


def build_own(
    job: Job,
    target: Target,
    snapshot: Snapshot,
    toolchain: Toolchain,
    archs: Sequence[Arch],
    settings: BuildSettings,
    revision: int,
    held: ExitStack,
) -> OwnBuild:
    """No other job touches the result until `held` is closed.

    Such a build writes among the sources too, so targets and revisions do not share a workspace.
    """
    from gpubench.agent.build.traced import TracedBuild

    prefix = f"build-{key_of(target.name, revision)[:8]}"
    borrowed = workspaces.borrowed(snapshot, job, job.folder.lock, prefix, dated=False)
    workspace = held.enter_context(borrowed)
    build = TracedBuild(job, target, snapshot, workspace, toolchain, archs, settings)
    if target.cmake:
        from gpubench.agent.build.cmake.project import build_project

        files, ctest = build_project(build, target.cmake)
        command = (ctest, "--test-dir", str(build.folder), "--output-on-failure")
        return OwnBuild(workspace, files, {"GPUBENCH_BUILD": str(build.folder)}, command)

    from gpubench.agent.build.extension import build_extension

    files = build_extension(build)
    # Ahead of any copy of the package that is installed.
    folders = dict.fromkeys(str(_import_root(path, build.root)) for path in files.values())
    search = os.pathsep.join(filter(None, [*folders, build.env.get("PYTHONPATH")]))
    return OwnBuild(workspace, files, {"PYTHONPATH": search})


def _import_root(module: Path, root: Path) -> Path:
    """The folder above the outermost package that holds it."""
    folders = [folder for folder in module.parents if root in folder.parents]
    packages = [folder for folder in folders if (folder / "__init__.py").exists()]
    return (packages[-1] if packages else module).parent
