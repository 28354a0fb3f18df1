"""Builds a revision's binaries and libraries, in parallel."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, NamedTuple

from gpubench.agent.build.cache import Artifact, Cache, CacheEntry
from gpubench.agent.build.compiler import Compiler
from gpubench.agent.build.host_paths import HostPaths
from gpubench.agent.build.inputs import HARNESS_PREFIX
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.arch import Arch
from gpubench.contract.build import HARNESS_LIBRARY, LIBRARY, BuildSettings, Revision, Target
from gpubench.contract.errors import Failed, Problem, together
from gpubench.contract.events import Progress
from gpubench.contract.package import HARNESS
from gpubench.contract.toolchain import Toolchain
from gpubench.storage.copying import link_or_copy
from gpubench.storage.scratch import scratch_folder

HARNESS_ARCHIVE = "libgpubench.a"

_HARNESS_FLAGS = ("-O3", "-std=c++17")
_MOST_JOBS = 16
_SOURCE_ONLY = re.compile(r"-x$|-x=|--?std=|-O\d$")


class Product(NamedTuple):
    """A binary or library, linked into the job's own folder so that eviction cannot take it."""

    path: Path
    uses_harness: bool
    steps: tuple[CacheEntry, ...] = ()  # that made it, the link last; none for a target's own build


class _Link(NamedTuple):
    name: str
    objects: list["Future[Artifact]"]
    flags: list[str]
    compiler: Compiler
    owners: tuple[str, ...] = ()  # each object's target, where there are several


def archs_of(target: Target, archs: Sequence[Arch]) -> tuple[Arch, ...]:
    return tuple(map(Arch.of, target.archs)) or tuple(archs)


@contextmanager
def building(
    job: Job, tree: str, toolchain: Toolchain, archs: Sequence[Arch], settings: BuildSettings
) -> Iterator["Builder"]:
    snapshot = Snapshot(job.site.state, tree)
    with scratch_folder(job.site.state) as scratch:
        compilers: dict[str, Compiler] = {}
        choosing = threading.Lock()

        def compiler_for(target: Target) -> Compiler:
            own, env = archs_of(target, archs), {**job.env, **target.env}
            with choosing:
                if (key := repr((own, target.env))) not in compilers:
                    compilers[key] = Compiler(job, toolchain, own, snapshot, scratch, settings, env)
                return compilers[key]

        cache = Cache(job.site.state)
        with cache.use(job):
            pool = ThreadPoolExecutor(settings.jobs or default_jobs())
            try:
                yield Builder(job, archs, compiler_for, pool)
            finally:
                # After an error, what is under way may finish and be cached.
                pool.shutdown(cancel_futures=True)
    for compiler in compilers.values():
        compiler.inputs.save()
    if any(compiler.ran_nvcc for compiler in compilers.values()):
        cache.evict(settings.cache_bytes)


class Builder:
    """Several threads may `run` forms of one tree, and what those share is compiled once."""

    def __init__(
        self,
        job: Job,
        archs: Sequence[Arch],
        compiler_for: Callable[[Target], Compiler],
        pool: ThreadPoolExecutor,
    ) -> None:
        self._job, self._archs, self._compiler_for, self._pool = job, archs, compiler_for, pool
        self._paths = HostPaths(job)
        self._compiles: dict[tuple[Compiler, str, tuple[str, ...]], Future[Artifact]] = {}
        self._submitting = threading.Lock()

    def run(self, revision: Revision, into: Path) -> dict[str, Product]:
        products, failures = self.attempt(revision, into)
        if failures:
            raise together(list(failures.values()))
        return products

    def attempt(
        self, revision: Revision, into: Path, will_run: bool = True
    ) -> tuple[dict[str, Product], dict[str, Problem]]:
        """Builds all that can be built. A failure has the name of a target or of a product.

        What will not run is left in the cache, unless this build is about to evict from that: a new
        link to it would have the next build read it all again.
        """
        if revision.unlinked:
            return self._objects(revision, into), {}
        failures: dict[str, Problem] = {}
        links, parts = self._start(revision, failures)
        compiles = [
            f for each in (*(link.objects for link in links), *parts.values()) for f in each
        ]
        self._wait("compiling", list(dict.fromkeys(compiles)))
        for name, objects in parts.items():
            with _noting(failures, name):
                for future in objects:
                    future.result()
        if whole := [target for target in revision.library if target.name not in failures]:
            links.append(self._library(whole, parts))

        linking = {}
        for link in links:
            with _noting(failures, link.name):
                linking[link.name] = self._link(link)
        self._wait("linking", [future for future, _, _ in linking.values()])

        compilers = [link.compiler for link in links] + [each for each, _, _ in [*self._compiles]]
        placing = will_run or any(compiler.ran_nvcc for compiler in compilers)
        products = {}
        for name, (future, harnessed, inputs) in linking.items():
            with _noting(failures, name):
                steps = tuple(made.entry for made in (*inputs, future.result()))
                path = _placed(future.result(), into / name) if placing else future.result().path
                products[name] = Product(path, harnessed, steps)
        return products, failures

    def _objects(self, revision: Revision, into: Path) -> dict[str, Product]:
        compiles = {
            f"{target.name}/{source}.o": future
            for target in revision.targets
            for source, future in zip(target.sources, self.compile(target, target.sources))
        }
        self._wait("compiling", list(compiles.values()))
        return {
            name: Product(_placed(future.result(), into / name), uses_harness=False)
            for name, future in compiles.items()
        }

    def harness_archive(self, target: Target) -> Artifact:
        """For a target's own build to link. It lasts as long as this builder."""
        compiler = self._compiler_for(target)
        self._wait("compiling", compiles := self._harness(compiler))
        return compiler.link(HARNESS_ARCHIVE, [future.result() for future in compiles], ["-lib"])

    def compile(self, target: Target, sources: Sequence[str]) -> list["Future[Artifact]"]:
        if not sources:
            return []
        compiler, more = self._compiler_for(target), self._paths.include_flags(target.include)
        more += ["-rdc=true"] if target.rdc else []
        flags = {source: (*target.flags_of.get(source, target.flags), *more) for source in sources}
        return [self._submit(compiler, target.name, source, flags[source]) for source in sources]

    def _start(
        self, revision: Revision, failures: dict[str, Problem]
    ) -> tuple[list[_Link], dict[str, list["Future[Artifact]"]]]:
        """Starts every compile. Returns the links, and each target's objects for the library."""
        links, parts = [], {}
        for target in revision.targets:
            with _noting(failures, target.name):
                common = self.compile(target, target.common)
                for binary in target.binaries:
                    objects = self.compile(target, binary.sources) + common
                    flags, compiler = self._link_flags([target]), self._compiler_for(target)
                    links.append(_Link(binary.name, objects, flags, compiler))
                if any(p.binary and not p.is_read for p in target.benches):
                    # All but certain to be needed, so start it with the rest.
                    self._harness(self._compiler_for(target))
                parts[target.name] = common
        for target in revision.library:
            with _noting(failures, target.name):
                self._link_flags([target])  # a package that is missing fails this target alone
                parts[target.name] = self.compile(target, target.common)
        if any(target.has_scripts for target in revision.targets):
            compiler = self._compiler_for(Target(""))
            links.append(_Link(HARNESS_LIBRARY, self._harness(compiler), ["-shared"], compiler))
        return links, parts

    def _library(
        self, targets: Sequence[Target], parts: dict[str, list["Future[Artifact]"]]
    ) -> _Link:
        owners = {future: target.name for target in targets for future in parts[target.name]}
        flags = ["-shared", "-Xcompiler=-fPIC", *self._link_flags(targets)]
        archs = dict.fromkeys(str(arch) for t in targets for arch in archs_of(t, self._archs))
        compiler = self._compiler_for(Target("", archs=tuple(archs)))
        several = tuple(owners.values()) if len(targets) > 1 else ()
        return _Link(LIBRARY, list(owners), flags, compiler, several)

    def _link(self, link: _Link) -> tuple["Future[Artifact]", bool, list[Artifact]]:
        """Also says whether it uses the harness, and of what it is made."""
        objects = [future.result() for future in link.objects]
        harnessed = any(made.entry.uses_harness for made in objects)
        if harnessed and link.name != HARNESS_LIBRARY:
            objects += [future.result() for future in self._harness(link.compiler)]
        subject = link.name, objects, link.flags, link.owners
        return self._pool.submit(link.compiler.link, *subject), harnessed, objects

    def _harness(self, compiler: Compiler) -> list["Future[Artifact]"]:
        names = (f"{HARNESS_PREFIX}src/{path.name}" for path in sorted(HARNESS.glob("src/*.cu")))
        return [self._submit(compiler, "", name, _HARNESS_FLAGS) for name in names]

    def _submit(
        self, compiler: Compiler, owner: str, source: str, flags: tuple[str, ...]
    ) -> "Future[Artifact]":
        with self._submitting:
            if (key := (compiler, source, flags)) not in self._compiles:
                self._compiles[key] = self._pool.submit(compiler.compile, owner, source, flags)
            return self._compiles[key]

    def _wait(self, doing: str, futures: Sequence["Future[Artifact]"]) -> None:
        self._job.emit(Progress(doing, 0, len(futures)))
        for done, future in enumerate(as_completed(futures), 1):
            with suppress(Failed):  # whatever needs it will fail
                future.result()
            self._job.emit(Progress(doing, done, len(futures)))

    def _link_flags(self, targets: Sequence[Target]) -> list[str]:
        """A target's flags reach its link too: -Xcompiler=-fopenmp, say, is needed in both."""
        flags = [flag for flags in dict.fromkeys(t.flags for t in targets) for flag in flags]
        flags += ["-rdc=true"] if any(target.rdc for target in targets) else []
        flags += [flag for target in targets for flag in self._paths.library_flags(target.libs)]
        # These say how to read a source: nvcc would apply them to the objects, or warn of them.
        pairs = zip(["", *flags], flags)
        return [flag for before, flag in pairs if not (before == "-x" or _SOURCE_ONLY.match(flag))]


def _placed(made: Artifact, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    # Scripts are given the library's path, and a write must reach no other job.
    place = shutil.copy2 if path.name == LIBRARY else link_or_copy
    place(made.path, path)
    return path


@contextmanager
def _noting(failures: dict[str, Problem], name: str) -> Iterator[None]:
    try:
        yield
    except Failed as error:
        failures[name] = error.problem


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_JOBS)
