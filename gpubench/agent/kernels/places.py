"""Builds each target of a revision in its own way, and gives each a folder to run in."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple, Optional

from gpubench.agent.build.builder import Product, archs_of, building
from gpubench.agent.build.make import holding_mirror, in_mirror, make, replaced
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree import workspaces
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.agent.tree.workspaces import Workspace
from gpubench.contract.arch import Arch
from gpubench.contract.build import LIBRARY, Revision
from gpubench.contract.errors import Failed, Problem, together
from gpubench.contract.events import Note
from gpubench.contract.kernels import KernelPlan
from gpubench.contract.toolchain import Toolchain

if TYPE_CHECKING:
    from gpubench.agent.build.own_builds import OwnBuild
    from gpubench.agent.kernels.programs import BuiltTarget


class BuiltRevision(NamedTuple):
    products: dict[str, Product]
    failures: dict[str, Problem]  # by the name of a target, a binary or the library
    own: dict[str, "OwnBuild"]  # by target

    def leaves_a_program(self, revision: Revision) -> bool:
        whole = (target for target in revision.targets if target.name not in self.failures)
        return any(p.binary not in self.failures for t in whole for p in t.tests + t.benches)

    def require(self) -> None:
        if self.failures:
            raise together(list(self.failures.values()))


def build_targets(
    job: Job,
    plan: KernelPlan,
    number: int,
    tools: Optional[Toolchain],
    archs: Sequence[Arch],
    folders: ExitStack,
) -> BuiltRevision:
    """What does not build stops nothing else. What does stays as it is until `folders` closes."""
    revision, settings = plan.revisions[number], plan.building
    snapshot, mirrored = Snapshot(job.site.state, revision.tree), in_mirror(job, number)
    built = BuiltRevision({}, {}, {})
    if tools:
        with building(job, revision.tree, tools, archs, settings) as builder:
            into, will_run = job.folder.bin / revision.tree, not settings.leaves_outputs
            built = BuiltRevision(*builder.attempt(revision, into, will_run), {})
    if any(t.make or (t.uses_mirror and plan.goal != "build") for t in revision.targets):
        folders.enter_context(holding_mirror(mirrored, snapshot))
    for target in (target for target in revision.targets if target.has_own_build):
        from gpubench.agent.build.own_builds import build_own

        assert tools
        subject = target, snapshot, tools, archs_of(target, archs), settings
        try:
            if target.make:
                built.products.update(make(mirrored, *subject))
                continue
            own = built.own[target.name] = build_own(job, *subject, number, folders)
        except Failed as error:
            built.failures[target.name] = error.problem
            continue
        for name, path in own.files.items():
            built.products[f"{target.name}/{name}"] = Product(path, uses_harness=False)
    made = [t for t in revision.targets if t.make]
    for name, problem in replaced(mirrored, made, archs).items():
        built.failures.setdefault(name, problem)
        for product in [each for each in built.products if each.startswith(f"{name}/")]:
            del built.products[product]
    if plan.goal != "build":
        _excuse_the_library(job, built.failures, {target.name for target in revision.targets})
    return built


def _excuse_the_library(job: Job, failures: dict[str, Problem], wanted: set[str]) -> None:
    """A script may have no use for the part that is missing. If it has, it fails by itself."""
    for name in [name for name in failures if name.partition("/")[0] not in wanted]:
        lack = f"there is no {LIBRARY}" if name == LIBRARY else f"{LIBRARY} lacks {name}"
        job.emit(Note(f"{lack}: {failures.pop(name).what}; see `gpubench build`", warning=True))


def places_of(
    job: Job, plan: KernelPlan, number: int, built: BuiltRevision, folders: ExitStack
) -> list["BuiltTarget"]:
    from gpubench.agent.kernels.programs import BuiltTarget
    from gpubench.agent.kernels.strays import keep_strays

    revision = plan.revisions[number]
    snapshot = Snapshot(job.site.state, revision.tree)
    folders.callback(keep_strays, job, revision.tree, built.products)
    shared: Optional[Workspace] = None
    workspace: Optional[Workspace]
    places = []
    for target in revision.targets:
        if own := built.own.get(target.name):
            workspace = folders.enter_context(_watched(job, own.workspace, snapshot))
        elif target.uses_mirror:
            workspace = None
        else:
            shared = shared or folders.enter_context(_in_workspace(job, number, snapshot))
            workspace = shared
        cwd = workspace.root if workspace else in_mirror(job, number).site.mirror
        defaults = _for_torch(workspace) if workspace else {}
        subject = number, revision.tree, target, cwd
        places.append(BuiltTarget(*subject, built.products, built.failures, own, defaults))
    return places


def _for_torch(workspace: Workspace) -> dict[str, str]:
    """`cpp_extension.load` builds in one folder for each name, whichever tree the sources are in.

    While that is locked it waits, also for a process that was killed, and loads what is there.
    """
    folder = workspace.built / "torch_extensions"
    for lock in folder.glob("*/lock"):
        lock.unlink()
    return {"TORCH_EXTENSIONS_DIR": str(folder)}


@contextmanager
def _in_workspace(job: Job, revision: int, snapshot: Snapshot) -> Iterator[Workspace]:
    """Another revision has workspaces of its own, so that it never reads the other's outputs."""
    prefix = "against" if revision else "job"
    # The job keeps it until its last process has ended.
    workspace = job.held.enter_context(workspaces.borrowed(snapshot, job, job.folder.lock, prefix))
    with _watched(job, workspace, snapshot):
        yield workspace


@contextmanager
def _watched(job: Job, workspace: Workspace, snapshot: Snapshot) -> Iterator[Workspace]:
    began_ns = time.time_ns()
    try:
        yield workspace
    finally:  # a job that fails keeps its figures too
        if altered := workspace.altered(snapshot):
            text = f"{altered[0]} was altered in the workspace, and is put back for the next job"
            job.emit(Note(text, warning=True))
        if written := workspace.written_since(snapshot, began_ns):
            advice = "write to $GPUBENCH_OUT to get it back"
            job.emit(Note(f"{written[0]} was written among the sources; {advice}"))
