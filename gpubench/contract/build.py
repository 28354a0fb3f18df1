"""What there is to build and run in one tree. The laptop works this out; see config/targets.py."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, Optional, Union

from gpubench.contract.codec import event


class Kernel(NamedTuple):
    name: str
    arch: str
    registers: int = 0
    shared_bytes: int = 0  # static; what a launch asks for dynamically comes on top
    stack_bytes: int = 0
    spill_store_bytes: int = 0
    spill_load_bytes: int = 0
    spills_known: bool = True  # False if the figures were read from a binary, and not from ptxas
    source: str = ""


# By namespace. CUTLASS is not among them: its kernels are what their users have made of them.
_LIBRARIES = {"cub": "CUB", "thrust": "Thrust", "cuda": "libcu++", "gpubench": "the harness"}


def library_of(kernel: Kernel) -> str:
    """Empty for one of the project's own. Its name may be mangled, for want of c++filt."""
    starts = ((f"{space}::", f"_ZN{len(space)}{space}") for space in _LIBRARIES)
    spaces = (space for space, start in zip(_LIBRARIES, starts) if kernel.name.startswith(start))
    return _LIBRARIES.get(next(spaces, ""), "")


SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
HEADER_SUFFIXES = (".cuh", ".h", ".hh", ".hpp")
LIBRARY = "libkernels.so"
HARNESS_LIBRARY = "libgpubench.so"


class Expression(NamedTuple):
    """One of an entry's `rows`; see rows.py."""

    match: str
    unit: str = ""
    rate_unit: str = ""
    variant: str = ""


class Program(NamedTuple):
    """A test or a bench. It is one of our binaries, a Python script, or a path that exists."""

    name: str
    binary: str = ""
    script: str = ""
    path: str = ""
    args: tuple[str, ...] = ()
    each: str = ""  # a glob, expanded on the host: one run per match, as the last argument
    fail: str = ""  # a line of output that matches this fails the program
    passes: str = ""  # and so does the lack of one that matches this
    expressions: tuple[Expression, ...] = ()  # read the figures of a bench without the harness
    rows: str = ""  # with `unit`, the first of them, for readers of `--dry-run --json`
    unit: str = "us"
    case: str = ""  # goes before the names of its cases
    variant: str = ""  # and of its variants
    checks_itself: bool = False
    timeout_s: Optional[float] = None
    format: Literal["", "nvbench", "google-benchmark"] = ""  # of the JSON that a bench writes
    framework: Literal["", "pytest", "ctest"] = ""  # it runs many tests, and reports on each
    one_of_many: bool = False  # in a folder of programs, whose other tests say nothing about it

    @property
    def is_read(self) -> bool:
        """Whether it is a bench without the harness, whose figures are read from what it writes."""
        return bool(self.expressions or self.format)

    @property
    def needs_a_test(self) -> bool:
        return self.is_read and not self.checks_itself


class Binary(NamedTuple):
    name: str
    sources: tuple[str, ...]


class CMakeProject(NamedTuple):
    source: str
    options: tuple[str, ...]
    targets: tuple[str, ...]  # CMake's own; none: all
    version: str  # the oldest CMake that will do
    keep_arch: bool  # the architectures are those that the project names


NO_GPU = "no GPU"  # as a kind of card


class SavedPoint(NamedTuple):
    """The parameters that `tune` found best on one kind of card."""

    card: str  # its name, or NO_GPU
    arch: str
    defines: dict[str, str]
    run: str = ""


def spelled(defines: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in defines.items())


def typed(defines: Mapping[str, str]) -> dict[str, Union[int, str]]:
    """For JSON and YAML: a number wherever that loses nothing."""
    return {
        n: int(v) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", v) else v for n, v in defines.items()
    }


class Target(NamedTuple):
    name: str
    flags: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    libs: tuple[str, ...] = ()
    rdc: bool = False
    common: tuple[str, ...] = ()  # sources linked into each binary, and into the library
    binaries: tuple[Binary, ...] = ()
    make: str = ""
    prepare: str = ""
    cmake: Optional[CMakeProject] = None
    extension: str = ""  # the folder of its setup.py
    archs: tuple[str, ...] = ()  # none: the job's
    env: dict[str, str] = {}  # noqa: RUF012
    plain_python: bool = False  # none of the project's Python knows of gpubench
    tests: tuple[Program, ...] = ()
    benches: tuple[Program, ...] = ()
    tune: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - the values to try, by parameter
    saved: tuple[SavedPoint, ...] = ()
    # The host fills this in, once it knows the card: see agent/build/defines.py.
    defines: dict[str, str] = {}  # noqa: RUF012 - they are among its `flags` too
    flags_of: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - of a source, in place of `flags`
    added_flags: tuple[str, ...] = ()  # those of its `flags` that give an `Insight`

    @property
    def sources(self) -> list[str]:
        return [*self.common, *(source for binary in self.binaries for source in binary.sources)]

    @property
    def uses_mirror(self) -> bool:
        """`make` and `prepare` run in the mirror, beside the files that only the host has."""
        return bool(self.make or (self.prepare and not self.has_own_build))

    @property
    def has_own_build(self) -> bool:
        return bool(self.make or self.cmake or self.extension)

    @property
    def has_scripts(self) -> bool:
        """Those that may load the harness or the library."""
        python = (p.script or p.framework == "pytest" for p in self.tests + self.benches)
        return any(python) and not self.plain_python


class Revision(NamedTuple):
    """A snapshot, and the targets that were asked for in it."""

    tree: str
    targets: tuple[Target, ...]
    library: tuple[Target, ...] = ()  # those that make up libkernels.so; none if it is not needed
    unlinked: bool = False  # its objects are its products, each named after its source


# What a build must show: lines of GPU code, those and PTX, all lines, or all that a debugger needs.
Insight = Literal["", "lines", "ptx", "crash", "debug"]


class BuildSettings(NamedTuple):
    archs: tuple[str, ...] = ()  # none: those of the host's GPUs
    jobs: Optional[int] = None
    rebuild: bool = False
    cache_bytes: int = 4 << 30
    defines: dict[str, str] = {}  # noqa: RUF012 - from -D
    env: dict[str, str] = {}  # noqa: RUF012 - from --env, for the job's programs too
    verbose: bool = False
    insight: Insight = ""
    leaves_outputs: bool = False  # only `gpubench build` does: see agent/tree/outputs.py
    timeout_s: Optional[float] = None  # for each run of nvcc, or a whole own build; set by `tune`
    ahead_of_run: bool = False  # on a login node: it fails only if it leaves nothing to run


@event
class Defined(NamedTuple):
    """The parameters that a target is built and run with, if it has any."""

    revision: int
    target: str
    values: dict[str, str]
    saved: tuple[str, ...] = ()  # the names of those that `tune` saved
    card: str = ""  # for which it did


BuildStep = Literal["compile", "link", "make", "configure"]


@event
class Built(NamedTuple):
    tree: str
    step: BuildStep
    name: str
    reason: str = ""  # why it ran; empty when it came from the cache
    seconds: float = 0.0
    kernels: tuple[Kernel, ...] = ()
    warnings: str = ""
    not_cached: str = ""  # why it will have to run again, though nothing changes
    target: str = ""  # empty for a link, and for the harness

    @property
    def sourced_kernels(self) -> list[Kernel]:
        """Without those of the harness's own sources."""
        own = () if self.name.startswith("<") else self.kernels
        return [kernel._replace(source=self.name) for kernel in own]


@event
class LibraryKept(NamedTuple):
    path: str
