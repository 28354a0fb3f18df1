"""Builds a revision's binaries and libraries, in parallel."""

import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.build.cache import Artifact, CacheEntry
from gpubench.agent.build.compiler import Compiler
from gpubench.agent.build.inputs import HARNESS_PREFIX
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree.contents import link_or_copy
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.arch import Arch
from gpubench.contract.build import HARNESS_LIBRARY, LIBRARY, BuildSettings, Revision, Target
from gpubench.contract.events import Progress
from gpubench.contract.package import HARNESS
from gpubench.contract.toolchain import Toolchain
from gpubench.storage.scratch import scratch_folder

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


def build(
    job: Job,
    revision: Revision,
    toolchain: Toolchain,
    archs: Sequence[Arch],
    settings: BuildSettings,
) -> dict[str, Product]:
    with building(job, revision.tree, toolchain, archs, settings) as builder:
        return builder.run(revision, job.folder.bin / revision.tree)


@contextmanager
def building(
    job: Job, tree: str, toolchain: Toolchain, archs: Sequence[Arch], settings: BuildSettings
) -> Iterator["Builder"]:
    snapshot = Snapshot(job.site.state, tree)
    with scratch_folder(job.site.state) as scratch:
        compiler = Compiler(job, toolchain, archs, snapshot, scratch, settings)
        with compiler.cache.use(job):
            pool = ThreadPoolExecutor(settings.jobs or default_jobs())
            try:
                yield Builder(job, compiler, pool)
            finally:
                # After a compile error, what is under way may finish and be cached.
                pool.shutdown(cancel_futures=True)
    compiler.inputs.save()
    if compiler.ran_nvcc:
        compiler.cache.evict(settings.cache_bytes)


class Builder:
    """Several threads may `run` forms of one tree, and what those share is compiled once."""

    def __init__(self, job: Job, compiler: Compiler, pool: ThreadPoolExecutor) -> None:
        self._job, self._compiler, self._pool = job, compiler, pool
        self._compiles: dict[tuple[str, tuple[str, ...]], Future[Artifact]] = {}
        self._submitting = threading.Lock()

    def run(self, revision: Revision, into: Path) -> dict[str, Product]:
        if revision.unlinked:
            return self._objects(revision, into)
        links = self._links(revision)
        compiles = [future for link in links for future in link.objects]
        if any(p.binary and not (p.rows or p.format) for t in revision.targets for p in t.benches):
            compiles += self._harness()  # all but certain to be needed, so start it with the rest
        self._wait("compiling", list(dict.fromkeys(compiles)))

        linking = {}
        for link in links:
            objects = [future.result() for future in link.objects]
            harnessed = any(made.entry.uses_harness for made in objects)
            if harnessed and link.name != HARNESS_LIBRARY:
                objects += [future.result() for future in self._harness()]
            future = self._pool.submit(self._compiler.link, link.name, objects, link.flags)
            linking[link.name] = future, harnessed, objects
        self._wait("linking", [future for future, _, _ in linking.values()])

        products = {}
        for name, (future, harnessed, objects) in linking.items():
            steps = tuple(made.entry for made in (*objects, future.result()))
            products[name] = Product(_placed(future.result(), into / name), harnessed, steps)
        return products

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

    def _links(self, revision: Revision) -> list[_Link]:
        links = []
        for target in revision.targets:
            common = self.compile(target, target.common)
            for binary in target.binaries:
                objects = self.compile(target, binary.sources) + common
                links.append(_Link(binary.name, objects, _link_flags([target])))
        if revision.library:
            objects = [o for t in revision.library for o in self.compile(t, t.common)]
            flags = ["-shared", "-Xcompiler=-fPIC", *_link_flags(revision.library)]
            links.append(_Link(LIBRARY, list(dict.fromkeys(objects)), flags))
        if any(target.has_scripts for target in revision.targets):
            links.append(_Link(HARNESS_LIBRARY, self._harness(), ["-shared"]))
        return links

    def compile(self, target: Target, sources: Sequence[str]) -> list["Future[Artifact]"]:
        more = [f"-I{os.path.expanduser(folder)}" for folder in target.include]
        more += ["-rdc=true"] if target.rdc else []
        return [
            self._submit(target.name, source, (*target.flags_of.get(source, target.flags), *more))
            for source in sources
        ]

    def _harness(self) -> list["Future[Artifact]"]:
        names = (f"{HARNESS_PREFIX}src/{path.name}" for path in sorted(HARNESS.glob("src/*.cu")))
        return [self._submit("", name, _HARNESS_FLAGS) for name in names]

    def _submit(self, owner: str, source: str, flags: tuple[str, ...]) -> "Future[Artifact]":
        with self._submitting:
            if (source, flags) not in self._compiles:
                future = self._pool.submit(self._compiler.compile, owner, source, flags)
                self._compiles[source, flags] = future
            return self._compiles[source, flags]

    def _wait(self, doing: str, futures: Sequence["Future[Artifact]"]) -> None:
        self._job.emit(Progress(doing, 0, len(futures)))
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            self._job.emit(Progress(doing, done, len(futures)))


def _placed(made: Artifact, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    # Scripts are given the library's path, and a write must reach no other job.
    place = shutil.copy2 if path.name == LIBRARY else link_or_copy
    place(made.path, path)
    return path


def _link_flags(targets: Sequence[Target]) -> list[str]:
    """A target's flags reach its link too: -Xcompiler=-fopenmp, say, is needed in both."""
    flags = [flag for flags in dict.fromkeys(t.flags for t in targets) for flag in flags]
    flags += ["-rdc=true"] if any(target.rdc for target in targets) else []
    flags += [_library(entry) for target in targets for entry in target.libs]
    # These say how to read a source file: nvcc would apply them to the objects, or warn of them.
    pairs = zip(["", *flags], flags)
    return [flag for before, flag in pairs if not (before == "-x" or _SOURCE_ONLY.match(flag))]


def _library(entry: str) -> str:
    if entry.startswith("-"):
        return entry
    return (
        os.path.expanduser(entry) if "/" in entry or entry.endswith((".a", ".so")) else f"-l{entry}"
    )


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_JOBS)
