"""Runs CMake itself, whenever anything that it looked at has changed.

It starts afresh each time. Its cache would keep a default that the project has changed, an option
that was dropped, and a library that has moved.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build.builder import HARNESS_ARCHIVE
from gpubench.agent.build.cache import reason_for
from gpubench.agent.build.cmake import fetched, messages
from gpubench.agent.build.cmake.tools import FoundTool
from gpubench.agent.build.traced import OWN, TracedBuild
from gpubench.contract.build import CMakeProject
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Progress
from gpubench.contract.manifest import key_of
from gpubench.contract.package import HARNESS
from gpubench.storage import stored
from gpubench.storage.hashing import read_content
from gpubench.storage.removal import discard

HARNESS_COPY = f"{OWN}/{HARNESS_ARCHIVE}"

_BEFORE_PROJECT = Path(__file__).with_name("before_project.cmake")
_API = ".cmake/api/v1"
# What FetchContent has downloaded stays, and so does ninja's memory of what it built.
_NOT_CMAKES = (OWN, *fetched.FOLDERS, ".ninja_log", ".ninja_deps")
_CACHE_ENTRY = re.compile(r"^(\w+):(?:BOOL|STRING|PATH|FILEPATH)=", re.M)


class Configured(NamedTuple):
    settings: str = ""  # empty unless it succeeded, and its inputs are known
    inputs: dict[str, str] = {}  # noqa: RUF012
    written: tuple[str, ...] = ()  # in the build folder
    variables: tuple[str, ...] = ()  # those of its cache that the project declares
    artifacts: dict[str, str] = {}  # noqa: RUF012 - the path of each program and library
    run: str = ""  # new each time
    tested: tuple[str, ...] = ()  # the programs that its tests name
    uses_harness: bool = False


def configure(
    build: TracedBuild, project: CMakeProject, cmake: FoundTool, ninja: FoundTool, need: str = ""
) -> Configured:
    """`need` is a reason to run it though nothing has changed."""
    record = build.folder / OWN / "configured.json"
    last = stored.load_cached(record, Configured)
    need = need or reason_for(fetched.drop_outdated(build), [])
    while True:
        known = last.variables if last else ()
        given = {name: value for name, value in build.target.defines.items() if name in known}
        command = _command(build, project, cmake, ninja, given)
        settings = key_of(command, cmake, ninja, read_content(_BEFORE_PROJECT))
        reason, need = need or _reason(build, last, settings), ""
        if last and not reason:
            build.report("configure", build.target.name)
            return last
        build.job.emit(Progress(f"configuring {build.target.name}"))
        started = time.monotonic()
        record.unlink(missing_ok=True)
        dates = _clear(build.folder, last)
        before = set(_files(build.folder))
        shutil.copy(_BEFORE_PROJECT, build.folder / OWN)
        stored.write_atomically(build.folder / _API / "query/codemodel-v2", b"")
        status, said, seen = build.run(command, build.folder, may_connect=".*")
        written = tuple(sorted(set(_files(build.folder)) - before))
        _restore_dates(build.folder, written, dates)
        fetched.note_origins(build)
        if status:
            stored.save(record, Configured(written=written, variables=known))
            raise messages.failure(build, project, cmake.version, said)
        variables = _CACHE_ENTRY.findall((build.folder / "CMakeCache.txt").read_text("latin-1"))
        last = Configured(
            "" if seen.not_cached else settings,
            seen.inputs,
            written,
            tuple(variables),
            artifacts := _artifacts(build.folder),
            stored.unique_name(),
            _tested(build.folder, written, artifacts),
            HARNESS_COPY.encode() in (build.folder / "build.ninja").read_bytes(),
        )
        stored.save(record, last)
        build.report(
            "configure",
            build.target.name,
            reason=reason,
            seconds=time.monotonic() - started,
            warnings=messages.tidied(said, project),
            not_cached=seen.not_cached,
        )
        # Only now is it known which of the names given with -D are the project's own options.
        if given.keys() == build.target.defines.keys() & set(variables):
            return last


def _command(
    build: TracedBuild,
    project: CMakeProject,
    cmake: FoundTool,
    ninja: FoundTool,
    given: Mapping[str, str],
) -> list[str]:
    # Older versions refuse a suffix. manifest.py puts it back.
    numbers = ";".join(dict.fromkeys(str(arch.number) for arch in build.archs))
    python = build.job.site.python and shutil.which(build.job.site.interpreter)
    ours = {
        "CMAKE_MAKE_PROGRAM": ninja.path,
        "CMAKE_SUPPRESS_REGENERATION": "ON",
        # The copy that `build` leaves loads the libraries beside it. Elsewhere this leads nowhere.
        "CMAKE_BUILD_RPATH": f"$ORIGIN/../../built/{build.target.name}",
        "CMAKE_CUDA_COMPILER": build.toolchain.nvcc,
        "CMAKE_CUDA_HOST_COMPILER": build.toolchain.ccbin,
        "CMAKE_CUDA_ARCHITECTURES": numbers,
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # or CMake 4 refuses older projects
        "Python_EXECUTABLE": python,
        "Python3_EXECUTABLE": python,
        "gpubench_DIR": HARNESS / "cmake",
        "GPUBENCH_HARNESS_ARCHIVE": build.folder / HARNESS_COPY,
    }
    if not project.keep_arch:
        ours["GPUBENCH_ARCHITECTURES"] = numbers
        ours["CMAKE_PROJECT_INCLUDE_BEFORE"] = f"{build.folder}/{OWN}/{_BEFORE_PROJECT.name}"
    return [
        *(cmake.path, "--no-warn-unused-cli", "-Wno-dev", "-Wno-deprecated"),
        *(f"-D{name}={value}" for name, value in ours.items() if value),
        *(_with_host_path(build, option) for option in project.options),
        *(f"-D{name}={value}" for name, value in given.items()),
        *("-G", "Ninja", "-S", os.path.normpath(build.root / project.source)),
        *("-B", str(build.folder)),
    ]


def _with_host_path(build: TracedBuild, option: str) -> str:
    """A value such as `~/deps` or `torch:share/cmake`. One that names nothing is just text."""
    name, equals, value = option.partition("=")
    with suppress(BadInput, Failed):
        return name + equals + ";".join(build.paths.resolve(value))
    return option


def _reason(build: TracedBuild, last: Optional[Configured], settings: str) -> str:
    if last is None:
        return "asked for" if build.settings.rebuild else "first build"
    if not last.settings:
        return "not cached last time"
    if last.settings != settings:
        return "options changed"
    if not all((build.folder / name).exists() for name in ("build.ninja", *last.written)):
        return "a file that it wrote is gone"
    return reason_for(*build.inputs().changes(last.inputs))


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_CMAKES]
        inside = os.path.relpath(parent, folder)
        yield from (f"{inside}/{name}" for name in names if name not in _NOT_CMAKES)


def _clear(folder: Path, last: Optional[Configured]) -> dict[str, tuple[str, int]]:
    """Removes what CMake wrote, or all if that is unknown. Returns their contents and dates."""
    dates = {}
    for name in last.written if last else list(_files(folder)):
        if (path := folder / name).is_file():
            dates[name] = read_content(path), path.stat().st_mtime_ns
        discard(path)
    return dates


def _restore_dates(
    folder: Path, written: tuple[str, ...], dates: Mapping[str, tuple[str, int]]
) -> None:
    """A header that is generated as it was before causes no compile."""
    for name in dates.keys() & set(written):
        content, date_ns = dates[name]
        if not (path := folder / name).is_symlink() and read_content(path) == content:
            os.utime(path, ns=(date_ns, date_ns))


def _artifacts(folder: Path) -> dict[str, str]:
    """A program has its target's name, and a library its file's."""
    found = {}
    for reply in sorted((folder / _API / "reply").glob("target-*.json")):
        target = json.loads(reply.read_bytes())
        if "nameOnDisk" in target and "artifacts" in target and not target.get("imported"):
            name = target["name" if target["type"] == "EXECUTABLE" else "nameOnDisk"]
            found[name] = str(folder / target["artifacts"][0]["path"])
    return found


def _tested(folder: Path, written: Iterable[str], artifacts: Mapping[str, str]) -> tuple[str, ...]:
    lists = (folder / name for name in written if name.endswith("/CTestTestfile.cmake"))
    text = "".join(os.fsdecode(path.read_bytes()) for path in lists)
    # The older form of add_test leaves a program's name as it is.
    words = set(re.findall(r'"([^"\n]*)"', text))
    return tuple(name for name, path in artifacts.items() if not words.isdisjoint((name, path)))
