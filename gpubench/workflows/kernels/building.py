"""Plans a job on kernels, sends its tree, and builds."""

from typing import Any, NamedTuple

from gpubench.contract.arch import version_key
from gpubench.contract.build import Built, Defined, Insight, Revision, Target
from gpubench.contract.errors import HostError, Problem
from gpubench.contract.events import Emit, Note
from gpubench.contract.jobs import JobSpec
from gpubench.contract.journal import BUILD_OUTPUT, Finished, Output
from gpubench.contract.kernels import WORKING_TREE, Equipped, Goal, KernelPlan, RunSettings
from gpubench.contract.outputs import BuildOutput, OutputsLeft
from gpubench.contract.toolchain import Toolchain
from gpubench.workflows.hosts import cards, jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.kernels import clangd, planning, selection
from gpubench.workflows.kernels.diagnostics import localise
from gpubench.workflows.kernels.resources import Resources
from gpubench.workflows.tree import sync
from gpubench.workflows.tree.scan import Tree
from gpubench.workflows.tree.sync import Synced


class KernelRequest(NamedTuple):
    goal: Goal
    names: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    jobs: int | None = None
    rebuild: bool = False
    gpus: tuple[str, ...] = ()
    peers: bool = False
    running: RunSettings = RunSettings()
    duty: float | None = None
    against: str | None = None  # a git revision
    fail_slower: float | None = None
    detach: bool = False
    dry_run: bool = False
    defines: dict[str, str] = {}  # noqa: RUF012
    env: dict[str, str] = {}  # noqa: RUF012
    arguments: tuple[str, ...] = ()  # for each test
    verbose: bool = False
    all_kernels: bool = False
    insight: Insight = ""

    def running_with(self, **fields: Any) -> "KernelRequest":
        return self._replace(running=self.running._replace(**fields))


class Prepared(NamedTuple):
    """A job whose tree is on the host."""

    tree: Tree
    targets: dict[str, Target]  # all that it has
    synced: Synced
    plan: KernelPlan
    spec: JobSpec
    against_commit: str = ""
    rerun_options: tuple[str, ...] = ()
    test_arguments: tuple[str, ...] = ()


class KernelPreview(NamedTuple):
    """The result under --dry-run."""

    host: str
    goal: Goal
    sync: Synced
    archs: tuple[str, ...]
    targets: tuple[Target, ...]
    against: str = ""


class Build(NamedTuple):
    host: str
    sync: Synced
    toolchain: Toolchain | None
    archs: tuple[str, ...]
    steps: tuple[Built, ...]
    problem: Problem | None
    named: bool = False  # targets were asked for by name
    defined: tuple[Defined, ...] = ()
    outputs: tuple[BuildOutput, ...] = ()
    resources: Resources = Resources()


def prepare(
    remote: Remote, request: KernelRequest, dry_run: bool = False, at_once: bool = False
) -> Prepared:
    """With `at_once` the job is already starting, and `build` must be the next call."""
    if len(set(request.gpus)) > 1 and request.goal != "build":
        text = f"a job has one GPU, so it takes one of {', '.join(request.gpus)}, and sees no other"
        remote.emit(Note(text, warning=True))
    tree = sync.working_tree(remote, dry_run)
    line_info = request.goal == "profile" or bool(request.running.sanitizer)
    known = planning.targets_of(tree)
    revision = planning.revision_of(
        tree, known, request.names, request.goal, request.peers, line_info
    )
    if request.defines:
        from gpubench.workflows.kernels.spelling import warn_of_unknown_macros

        warn_of_unknown_macros(tree, request.defines, remote.emit)
    if request.arguments:
        revision = selection.with_arguments(revision, request.arguments, tree.manifest)
    plan, commit = _plan(remote, request, (revision,)), ""
    if request.against is not None:
        from gpubench.workflows.tree.revisions import exported

        with exported(remote, request.against, tree) as (commit, old):
            label = commit[:12] if commit.startswith(request.against) else request.against
            other = planning.counterpart(old, label, revision, request.peers)
            sync.send(remote, old, dry_run, mirror=False)
        plan = plan._replace(revisions=(revision, other), labels=(WORKING_TREE, label))
    plan = plan._replace(revisions=tuple(as_asked(each, request) for each in plan.revisions))
    projects = [t.cmake for each in plan.revisions for t in each.targets if t.cmake]
    if projects and not dry_run:
        from gpubench.workflows.kernels import build_tools

        build_tools.provide(remote, max((each.version for each in projects), key=version_key))
    title = " ".join([request.goal, *request.names])
    trees = tuple(each.tree for each in plan.revisions)
    spec = jobs.specify(remote, request.goal, title, plan, trees)
    spec = spec._replace(needs_gpu=request.goal != "build" or not plan.building.archs)
    if at_once:
        spec = jobs.start_on_sync(remote, spec)
    synced = sync.send(remote, tree, dry_run)
    remote.emit(synced)
    rerun_options = _rerun_options(remote, request)
    return Prepared(tree, known, synced, plan, spec, commit, rerun_options, request.arguments)


def _rerun_options(remote: Remote, request: KernelRequest) -> tuple[str, ...]:
    """Those of `gpubench test` that can bear on a test's result."""
    running = request.running
    options = {
        "--host": [remote.host.name] if len(remote.project.hosts) > 1 else [],
        "--arch": request.archs,
        "--gpu": request.gpus,
        "-D": [f"{name}={value}" for name, value in request.defines.items()],
        "--env": [f"{name}={value}" for name, value in request.env.items()],
        "--tool": [running.sanitizer] if running.sanitizer else [],
        "--timeout": [f"{running.timeout_s:g}s"] if running.timeout_s else [],
    }
    words = [word for flag, values in options.items() for value in values for word in (flag, value)]
    return (*words, "--", *request.arguments) if request.arguments else tuple(words)


def as_asked(revision: Revision, request: KernelRequest) -> Revision:
    """The command line comes before a target's own `arch` and `env`."""

    def asked(target: Target) -> Target:
        return target._replace(
            archs=() if request.archs else target.archs,
            env={name: value for name, value in target.env.items() if name not in request.env},
        )

    targets, library = (tuple(map(asked, each)) for each in (revision.targets, revision.library))
    return revision._replace(targets=targets, library=library)


def _plan(remote: Remote, request: KernelRequest, revisions: tuple[Revision, ...]) -> KernelPlan:
    building, gpu = remote.host.building, cards.policy(remote, request.gpus)
    archs = request.archs or building.archs
    building = building._replace(
        defines=request.defines,
        env=request.env,
        verbose=request.verbose,
        insight=request.insight,
        leaves_outputs=request.goal == "build" and not request.insight,
    )
    return KernelPlan(
        request.goal,
        revisions,
        building._replace(archs=archs, jobs=request.jobs, rebuild=request.rebuild),
        gpu._replace(duty=request.duty or gpu.duty),
        request.running,
    )


def preview(remote: Remote, request: KernelRequest) -> KernelPreview:
    prepared = prepare(remote, request, dry_run=True)
    plan, synced, commit = prepared.plan, prepared.synced, prepared.against_commit
    targets = plan.revisions[0].targets
    return KernelPreview(remote.host.name, plan.goal, synced, plan.building.archs, targets, commit)


def build(remote: Remote, prepared: Prepared, named: bool) -> Build:
    events: list[object] = []

    def take(event: object) -> None:
        events.append(event)
        remote.emit(event)

    clangd.write_database(prepared.tree, prepared.targets.values())
    finished = run(remote, prepared, prepared.spec, take)
    equipped = next((event for event in events if isinstance(event, Equipped)), None)
    return Build(
        remote.host.name,
        prepared.synced,
        equipped.toolchain if equipped else None,
        equipped.archs if equipped else (),
        tuple(event for event in events if isinstance(event, Built)),
        finished.problem,
        named,
        tuple(event for event in events if isinstance(event, Defined)),
        next((event.outputs for event in events if isinstance(event, OutputsLeft)), ()),
    )


def build_before_queueing(remote: Remote, prepared: Prepared) -> None:
    """Under Slurm, so that no one queues with nothing to run, and no GPU waits for nvcc."""
    if not remote.site.on_slurm or not prepared.plan.building.archs:
        return
    settings = prepared.plan.building._replace(ahead_of_run=True)
    plan = prepared.plan._replace(goal="build", building=settings)
    spec = jobs.specify(remote, "build", "build", plan, prepared.spec.trees)
    problem = build(remote, prepared._replace(plan=plan, spec=spec), named=False).problem
    if problem and problem.status == HostError.status:
        remote.emit(Note(f"building on the compute node, since on the login node {problem.what}"))
    elif problem:
        raise problem.error()


def run(remote: Remote, prepared: Prepared, spec: JobSpec, emit: Emit) -> Finished:
    """Runs a job that builds. The compiler's messages get the laptop's paths.

    Those of another revision do not, since its lines are not the ones in the editor.
    """

    def local(text: str) -> str:
        return localise(text, prepared.tree, prepared.synced.dir, remote.command_line.folder)

    def ending(finished: Finished) -> Finished:
        if (problem := finished.problem) and problem.where not in prepared.plan.labels:
            return finished._replace(problem=problem._replace(evidence=local(problem.evidence)))
        return finished

    def take(event: object) -> None:
        match event:
            case Built(tree=prepared.tree.hash, warnings=text) if text:
                event = event._replace(warnings=local(text))
            case Output(program, text) if program == BUILD_OUTPUT:
                event = event._replace(text=local(text))
            case Finished():
                event = ending(event)
        emit(event)

    return ending(jobs.run(remote, spec, take))
