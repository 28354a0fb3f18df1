"""Targets with a build of their own. They run in the mirror, where their outputs stay."""

import copy
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build.builder import Product, archs_of
from gpubench.agent.build.defines import for_own_build
from gpubench.agent.build.inputs import signature_at
from gpubench.agent.build.own_products import kernels_in, products_of
from gpubench.agent.build.toolchain import variables_for
from gpubench.agent.jobs.streaming import stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.commands import LOW_PRIORITY
from gpubench.agent.process.exits import describe_exit
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.mirror import Mirror, against_site
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.arch import Arch
from gpubench.contract.build import SOURCE_SUFFIXES, BuildSettings, Built, Kernel, Target
from gpubench.contract.errors import Failed, Problem
from gpubench.contract.events import Note, Progress
from gpubench.contract.journal import BUILD_OUTPUT, Output
from gpubench.contract.manifest import Manifest, difference, key_of
from gpubench.contract.toolchain import Toolchain
from gpubench.storage import stored
from gpubench.storage.removal import drop_bytecode

_USERS_FIRST = ("CUDA_HOME", "TORCH_CUDA_ARCH_LIST")


class _LastMake(NamedTuple):
    settings: str
    files: dict[str, str]  # see `_sources`
    finished_ns: int
    programs: dict[str, str]  # the signature of each program that it left; none if it failed
    deletion: str = ""  # see `_Seen`
    kernels: tuple[Kernel, ...] = ()
    turns: dict[str, str] = {}  # noqa: RUF012


class _Seen(NamedTuple):
    """The tree's paths when any target last ran in the mirror: targets may share their outputs."""

    paths: tuple[str, ...] = ()
    deletion: str = ""  # new each time that some have gone, and starting with one of them
    given: str = ""  # stands for the parameters and --env of that build; empty without any
    # By the command's settings and the target's: new each time that a build starts with them.
    turns: dict[str, str] = {}  # noqa: RUF012


def in_mirror(job: Job, revision: int) -> Job:
    """The job as a revision's `make` sees it. `dir` is the working tree's; others get their own."""
    if not revision:
        return job
    other = copy.copy(job)
    other.site = against_site(job.site)
    return other


@contextmanager
def holding_mirror(job: Job, snapshot: Snapshot) -> Iterator[None]:
    """Inside, the mirror is this snapshot's tree, whatever other commands have synced since."""
    mirror = Mirror(job.site, job.emit)
    with mirror.lock(job, job.spec.title):
        if job.site.in_place:
            _require_unedited(mirror, snapshot)
        else:
            keeper = Keeper(job.site.state)
            mirror.update(snapshot, job, keeper)
            for kept in keeper.kept:
                job.emit(Note(f"kept the host's {kept.path} as {kept.moved_to}", warning=True))
        _note_deletions(job, snapshot.require())
        try:
            yield
        finally:  # a job that fails keeps its figures too
            if edited := mirror.altered(snapshot):
                text = f"{', '.join(edited[:3])} changed in the mirror while the job ran there"
                job.emit(Note(text, warning=True))


def make(
    job: Job,
    target: Target,
    snapshot: Snapshot,
    toolchain: Toolchain,
    archs: Sequence[Arch],
    building: BuildSettings,
) -> dict[str, Product]:
    """Call it while holding the mirror."""
    manifest, rebuild = snapshot.require(), building.rebuild
    given_env = {**job.env, **target.env}
    env = {
        **given_env,
        **variables_for(toolchain, archs, given_env),
        **{name: given_env[name] for name in _USERS_FIRST if name in given_env},
        **for_own_build(given_env, target.defines, target.added_flags),
        **({"VERBOSE": "1"} if building.verbose else {}),  # which CMake's makefiles heed
    }
    given = _given(target, building)
    settings = key_of(target.make, archs, toolchain, job.site.env | target.env, job.site.setup)
    settings += given
    _note_given(job, manifest, given)
    record = _record(job, target)
    last = stored.load_cached(record, _LastMake)
    sources = _sources(job, manifest)
    deletion = _seen(job).deletion
    deleted = _deleted_since(last, deletion, manifest) if last else ""
    reason = "asked for" if rebuild else _reason(last, settings, sources, _programs(job, target))
    common = key_of(building.archs, toolchain, job.site.env, job.site.setup)
    ours = f"{common} {key_of(archs, target.env, given)}"
    others = _turns_since(job, last) - {ours} if last else set()
    # Targets that always differ would otherwise never find their programs current.
    if not reason and any(not each.startswith(common) for each in others):
        reason = "another target was built beside it with other settings"
    if deleted and not rebuild:
        reason = f"{deleted} was deleted"
    report = Built(snapshot.tree, "make", target.name, reason, target=target.name)
    if building.verbose:
        job.emit(Note(f"$ {target.make}" + ("" if reason else "  # up to date")))
    if last and not reason:
        job.emit(report._replace(kernels=last.kernels))
        return products_of(job, target, manifest)
    known = settings if last and last.settings == settings and not (deleted or others) else ""
    if last and known and not rebuild:
        _touch_changed(job, last, sources)
    else:
        # Outputs for another architecture, or with a deleted source's code, would look new enough.
        env["MAKEFLAGS"] = f"{env.get('MAKEFLAGS', '')} --always-make".strip()
    job.emit(Progress(f"building {target.name}"))
    started = time.monotonic()
    turns = _take_turn(job, ours)
    # Until it succeeds, its outputs belong to no known settings.
    stored.save(record, _LastMake(known, sources, time.time_ns(), {}, deletion, (), turns))
    run_shell(job, target.make, job.site.mirror, env, f"the build of {target.name}")
    if job.site.in_place:
        _require_unedited(Mirror(job.site, job.emit), snapshot)
    sources = _sources(job, manifest)
    programs = _programs(job, target)
    products = products_of(job, target, manifest)
    kernels = kernels_in(job, products.values())
    made = _LastMake(settings, sources, time.time_ns(), programs, deletion, kernels, turns)
    stored.save(record, made)
    job.emit(report._replace(seconds=time.monotonic() - started, kernels=kernels))
    return products


def replaced(job: Job, targets: Sequence[Target], archs: Sequence[Arch]) -> dict[str, Problem]:
    """Of targets that were just made in this order, those whose programs are no longer theirs."""

    def settings(target: Target) -> tuple[object, ...]:
        return archs_of(target, archs), target.env, target.defines

    problems = {}
    for number, target in enumerate(targets):
        unlike = [later.name for later in targets[number:] if settings(later) != settings(target)]
        last = stored.load_cached(_record(job, target), _LastMake) if unlike else None
        if last and (lost := _programs(job, target).items() - last.programs.items()):
            problems[target.name] = Failed(
                f"{min(lost)[0]} of {target.name} was built again by {' or '.join(unlike)},"
                " with other parameters, `arch` or `env`",
                fix="name one of them at a time, or have each `make` build only its own files",
            ).problem
    return problems


def may_build_in_prepare(target: Target) -> bool:
    """Nothing else compiles for it."""
    return bool(target.prepare) and not (target.has_own_build or target.sources)


def before_prepare(
    job: Job, revision: int, tree: str, target: Target, building: BuildSettings
) -> None:
    if may_build_in_prepare(target):
        manifest = Snapshot(job.site.state, tree).require()
        _note_given(in_mirror(job, revision), manifest, _given(target, building))


def run_shell(job: Job, script: str, cwd: Path, env: Mapping[str, str], what: str) -> None:
    """With `pipefail`, so that a failure cannot hide behind `| tee`."""
    command = [*LOW_PRIORITY, "bash", "-e", "-o", "pipefail", "-c", script]
    end = stream(job, command, cwd, env, lambda text: job.emit(Output(BUILD_OUTPUT, text)))
    if end.returncode or end.cut_off:
        raise Failed(f"{what} {end.cut_off or describe_exit(end.returncode)}", evidence=script)


def _reason(
    last: Optional[_LastMake], settings: str, sources: dict[str, str], programs: dict[str, str]
) -> str:
    if last is None:
        return "first build"
    if last.settings != settings:
        return "command, parameters, architecture, compiler or environment changed"
    if changed := [path for paths in difference(last.files, sources) for path in paths]:
        return f"{changed[0]}{' and others' if changed[1:] else ''} changed"
    if not last.programs or last.programs != programs or "" in programs.values():
        return "its outputs are not known to be current"
    return ""


def _sources(job: Job, manifest: Manifest) -> dict[str, str]:
    """Content is not enough: while a file was different, another build may have used it."""
    root = job.site.mirror
    return {
        path: f"{entry} {signature_at(os.path.join(root, path))}"
        for path, entry in manifest.items()
    }


def _programs(job: Job, target: Target) -> dict[str, str]:
    paths = (program.path for program in target.tests + target.benches if program.path)
    return {path: signature_at(os.path.join(job.site.mirror, path)) for path in paths}


def _touch_changed(job: Job, last: _LastMake, sources: dict[str, str]) -> None:
    """In the user's own checkout, an edit may carry a date from before the last build."""
    changes = difference(last.files, sources)
    for path in changes.added + changes.changed:
        drop_bytecode(job.site.mirror / path)
        if (job.site.mirror / path).stat().st_mtime_ns <= last.finished_ns:
            os.utime(job.site.mirror / path)


def _record(job: Job, target: Target) -> Path:
    return job.site.state / "last-built" / key_of("make", target.name)


def _seen_record(job: Job) -> Path:
    return job.site.state / "last-built" / "mirror"


def _seen(job: Job) -> _Seen:
    return stored.load_cached(_seen_record(job), _Seen) or _Seen()


def _note_deletions(job: Job, manifest: Manifest) -> None:
    """Dates every source now, which any build tool heeds. The user's own files are left alone."""
    seen, paths = _seen(job), tuple(sorted(manifest))
    if gone := set(seen.paths).difference(manifest):
        for path in () if job.site.in_place else manifest:
            os.utime(job.site.mirror / path)
        seen = seen._replace(deletion=f"{min(gone)}\0{stored.unique_name()}")
    if seen.paths != paths:
        stored.save(_seen_record(job), seen._replace(paths=paths))


def _given(target: Target, building: BuildSettings) -> str:
    one_off = target.defines, building.env, target.added_flags
    return key_of(*one_off) if any(one_off) else ""


def _note_given(job: Job, manifest: Manifest, given: str) -> None:
    """No build tool knows that nvcc's environment has changed, so the sources are dated now."""
    if (seen := _seen(job)).given != given:
        for path in manifest:
            if not job.site.in_place or path.endswith(SOURCE_SUFFIXES):
                os.utime(job.site.mirror / path)
        stored.save(_seen_record(job), seen._replace(given=given))


def _take_turn(job: Job, settings: str) -> dict[str, str]:
    seen = _seen(job)
    turns = {**seen.turns, settings: stored.unique_name()}
    stored.save(_seen_record(job), seen._replace(turns=turns))
    return turns


def _turns_since(job: Job, last: _LastMake) -> set[str]:
    """The settings of the builds that may have written its objects since."""
    return {each for each, turn in _seen(job).turns.items() if last.turns.get(each) != turn}


def _deleted_since(last: _LastMake, deletion: str, manifest: Manifest) -> str:
    """One of the files that its outputs may have been made from, and that are gone."""
    if last.deletion != deletion:
        return deletion.partition("\0")[0] or "a file"
    return min(last.files.keys() - manifest.keys(), default="")


def _require_unedited(mirror: Mirror, snapshot: Snapshot) -> None:
    if edited := mirror.altered(snapshot):
        raise Failed(
            f"{edited[0]} changed during a build that runs in your checkout",
            fix="run the command again; if the build writes that file, add it to `exclude`",
        )
