"""`gpubench launch`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gpubench.config import slurm
from gpubench.contract.build import LIBRARY, Target
from gpubench.contract.errors import BadInput, Failed, Interrupted, Problem
from gpubench.contract.events import Note
from gpubench.contract.recipe import Recipe
from gpubench.contract.server_state import Permissions, ServerPlan
from gpubench.contract.servers import (
    AWAIT_READY,
    AWAIT_RESTORED,
    AWAIT_RUNNING,
    CHECK_LAUNCH,
    LIST_MEMBERS,
    START_LAUNCH,
    LaunchRequest,
    Server,
)
from gpubench.contract.site import VISIBLE_DEVICES, Site
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.tree import sync
from gpubench.workflows.tree.scan import Tree
from gpubench.workflows.tree.sync import Synced


class Launched(NamedTuple):
    host: str
    server: Server
    rolled_back: Server | None = None  # the server before it, which was started again
    service: str = ""  # how the host's service is, if that was
    problem: Problem | None = None
    members: tuple[Server, ...] = ()  # of a group


class LaunchPreview(NamedTuple):
    """The result under --dry-run."""

    host: str
    name: str
    script: str
    stops: tuple[str, ...]
    kernels: tuple[str, ...]
    slurm: tuple[str, ...] | None = None
    dry_run: bool = True


def host_for(recipe: Recipe, named: str | None) -> str | None:
    """The command line comes before the recipe's `host`."""
    return recipe.host or None if named is None else named


def secrets_of(recipes: Sequence[Recipe]) -> dict[str, str]:
    for recipe in recipes:
        for name in recipe.secrets:
            if not os.environ.get(name):
                what = f"${name} is not set, and the recipe takes a secret from it"
                raise BadInput(what, where=recipe.file, fix="export it on this machine")
    return {name: os.environ[name] for recipe in recipes for name in recipe.secrets}


def plans(
    remote: Remote, recipes: Sequence[Recipe], dry_run: bool = False
) -> tuple[ServerPlan, ...]:
    """Syncs, and builds what the recipes' `kernels` name."""
    tree = sync.working_tree(remote, dry_run)
    for recipe in recipes:
        for part in recipe.parts:
            _check_script(part, tree)
    diffs = [
        {name: _diff(remote, part, name) for part in recipe.parts for name in part.patches}
        for recipe in recipes
    ]
    kernels = tuple(dict.fromkeys(name for recipe in recipes for name in recipe.kernels))
    if kernels:
        synced, library = _build(remote, kernels, _cards_of(remote, recipes), dry_run)
    else:
        synced, library = sync.send(remote, tree, dry_run), ""
        remote.emit(synced)
    return tuple(
        ServerPlan(
            _site(remote.site, recipe),
            _as_stored(remote, recipe),
            synced.tree,
            library if recipe.kernels else "",
            remote.host.gpu.reserve_bytes or 0,
            own_diffs,
        )
        for recipe, own_diffs in zip(recipes, diffs, strict=True)
    )


def preview(remote: Remote, recipe: Recipe, consent: Permissions) -> LaunchPreview:
    secrets_of([recipe])
    (plan,) = plans(remote, [recipe], dry_run=True)
    script, stops = remote.call(CHECK_LAUNCH, LaunchRequest(plan, {}, consent))
    return LaunchPreview(
        remote.host.name, recipe.name, script, stops, recipe.kernels, plan.site.slurm
    )


def launch(remote: Remote, recipe: Recipe, consent: Permissions, wait: bool = True) -> Launched:
    secrets = secrets_of([recipe])
    (plan,) = plans(remote, [recipe])
    try:
        ref = remote.call(START_LAUNCH, LaunchRequest(plan, secrets, consent))
        until = AWAIT_READY if wait else AWAIT_RUNNING
        server = remote.persist(lambda: remote.call(until, ref))
        members = remote.persist(lambda: remote.call(LIST_MEMBERS, ref)) if recipe.members else ()
        problem = _problem(remote, server)
        if problem is None:
            return Launched(remote.host.name, server, members=members)
        after = remote.persist(lambda: remote.call(AWAIT_RESTORED, ref))
    except KeyboardInterrupt:
        raise Interrupted(
            f"no longer waiting; if {recipe.name} has been started, it goes on",
            where=remote.host.name,
            fix=f"see `gpubench ps`, or end it with `gpubench stop {recipe.name}`",
        ) from None
    if after.problem:  # worse news than the launch's own
        remote.emit(Note(problem.what, warning=True))
    result = Launched(remote.host.name, server, after.rolled_back, after.service)
    return result._replace(problem=after.problem or problem, members=members)


def _site(host: Site, recipe: Recipe) -> Site:
    site = host._replace(python=recipe.python or host.python)
    if host.slurm is None:
        return site
    if any(VISIBLE_DEVICES in part.env for part in recipe.parts):
        what = f"env.{VISIBLE_DEVICES} cannot be used where Slurm chooses the GPUs"
        raise BadInput(what, where=recipe.file, fix="ask for them with `gres` under `slurm`")
    gpus = None if recipe.gpus is None else len(recipe.gpus)
    return site._replace(slurm=slurm.of_server(host.slurm, recipe.slurm, gpus))


def _problem(remote: Remote, server: Server) -> Problem | None:
    if server.state == "stopped":
        return Failed(f"{server.name} was stopped by another command before it was ready").problem
    return server.problem.on_host(remote.host.name) if server.problem else None


def _check_script(recipe: Recipe, tree: Tree) -> None:
    path = os.path.normpath(recipe.script)
    if recipe.script and not path.startswith(("/", "~")) and path not in tree.manifest:
        ignored = (tree.root / path).exists()
        raise BadInput(
            f"the script {recipe.script} " + ("is not synced" if ignored else "does not exist"),
            where=recipe.file,
            fix="re-include it in `exclude`"
            if ignored
            else "give its path from the project's root",
        )


def _diff(remote: Remote, recipe: Recipe, name: str) -> str:
    """It travels in the plan, so that a rollback repeats it whatever has become of the file."""
    path = remote.project.root / os.path.expanduser(name)
    if not path.is_file():
        fix = "give its path from the project's root; `patches=null` means no patches"
        raise BadInput(f"there is no patch {name}", where=recipe.file, fix=fix)
    return os.fsdecode(path.read_bytes())


def _cards_of(remote: Remote, recipes: Sequence[Recipe]) -> tuple[str, ...]:
    """Those that will run the library, and so decide its architecture and its tuned values."""
    if remote.site.on_slurm:
        return ()
    users = [part for recipe in recipes for part in recipe.parts if part.kernels]
    if any(part.gpus is None for part in users):
        return ()
    return tuple(dict.fromkeys(name for part in users for name in part.gpus or ()))


def _build(
    remote: Remote, names: tuple[str, ...], gpus: tuple[str, ...], dry_run: bool
) -> tuple[Synced, str]:
    """The library is whole, as it is for scripts: one kernel may call another."""
    from gpubench.contract.build import Built, LibraryKept
    from gpubench.workflows.hosts import jobs
    from gpubench.workflows.kernels import building, planning

    prepared = building.prepare(remote, building.KernelRequest("build", names, gpus=gpus), dry_run)
    whole = planning.revision_of(prepared.tree, prepared.targets, (), "build").library
    named = prepared.plan.revisions[0].targets
    for target in named:
        _check_reachable(remote, target)
    targets = tuple(t._replace(binaries=(), tests=(), benches=()) for t in named)
    revision = prepared.plan.revisions[0]._replace(targets=targets, library=whole)
    if dry_run:
        return prepared.synced, LIBRARY if whole else ""
    settings = prepared.plan.building._replace(leaves_outputs=False)
    plan = prepared.plan._replace(revisions=(revision,), building=settings)
    spec = jobs.specify(remote, "launch", "launch", plan, prepared.spec.trees)
    spec = spec._replace(needs_gpu=prepared.spec.needs_gpu)
    events: list[object] = []

    def take(event: object) -> None:
        events.append(event)
        remote.emit(event)

    if problem := building.run(remote, prepared, spec, take).problem:
        built = {(event.target, event.name) for event in events if isinstance(event, Built)}
        others = [
            target.name
            for target in whole
            if target not in named and any((target.name, s) not in built for s in target.common)
        ]
        if others and problem.status == Failed.status and not problem.fix:
            why = f"a server gets the whole {LIBRARY}, so {', '.join(others)} must build too"
            problem = problem._replace(fix=why)
        raise problem.error()
    return prepared.synced, next((e.path for e in events if isinstance(e, LibraryKept)), "")


def _check_reachable(remote: Remote, target: Target) -> None:
    if target.cmake or target.extension:
        raise BadInput(
            f"`kernels` names {target.name}, whose own build stays where no server can reach it",
            fix="name a target with its `sources`, for $GPUBENCH_LIB; or build it in the recipe's"
            " `command`, which runs in the server's own workspace",
        )
    if target.make:
        text = (
            f"{target.name} is made in the host's `dir`: later builds change it under the server,"
            " and a rollback does not undo that. Run make in the recipe's `command` to avoid both"
        )
        remote.emit(Note(text, warning=True))


def _as_stored(remote: Remote, recipe: Recipe) -> Recipe:
    """Its file is named from the project's root."""
    path, root = remote.command_line.folder / recipe.file, remote.project.root
    file = str(path.relative_to(root) if path.is_relative_to(root) else path)
    return recipe._replace(file=file, members=tuple(m._replace(file=file) for m in recipe.members))
