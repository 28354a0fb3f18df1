"""A target's `include` and `libs` as nvcc's flags. They may name a package of the host's."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.errors import Failed

if TYPE_CHECKING:
    from gpubench.agent.hostfiles.locate import Locator

_SHARED = re.compile(r".*\.so((?:\.\d+)*)")


class HostPaths:
    def __init__(self, job: Job) -> None:
        self._job = job

    def include_flags(self, folders: Sequence[str]) -> list[str]:
        return [f"-I{path}" for folder in folders for path in self.resolve(folder)]

    def library_flags(self, entries: Sequence[str]) -> list[str]:
        """A shared library is found again when the program runs."""
        words = iter(entries)
        joined = (word + next(words, "") if word == "-L" else word for word in words)
        return [flag for entry in joined for flag in self._library(entry)]

    def _library(self, entry: str) -> Iterator[str]:
        if entry.startswith("-L"):
            for folder in self.resolve(entry[2:]):
                yield from (f"-L{folder}", *_run_path(folder))
        elif entry.startswith("-Wl,"):
            for word in entry.split(",")[1:]:
                yield _for_linker(re.sub(r"(?<![^=])~(?=/)", lambda _: str(Path.home()), word))
        elif entry == "-pthread":
            yield f"-Xcompiler={entry}"
        elif entry.startswith("-"):
            yield entry
        elif "/" in entry or _in_package(entry):
            for path in self.resolve(entry):
                folder, name = os.path.split(path)
                shared = _SHARED.fullmatch(name)
                # nvcc goes by the ending of a file's name, and knows none such as `.1`.
                yield from (f"-L{folder}", f"-l:{name}") if shared and shared[1] else (path,)
                yield from _run_path(folder) if shared else ()
        elif shared := _SHARED.fullmatch(entry):
            yield from ("-L.", f"-l:{entry}") if shared[1] else (entry,)
        else:
            yield entry if entry.endswith(".a") else f"-l{entry}"

    def resolve(self, path: str) -> list[str]:
        """A package may lie in several folders."""
        if not _in_package(path):
            return [os.path.expanduser(path)]
        try:
            return [match.path for match in self._locator.find(path)]
        except Failed as error:
            fix = "correct it in kernels/build.yaml, or name another `python` in hosts.yaml"
            raise error.problem._replace(fix=fix).error() from None

    @cached_property
    def _locator(self) -> "Locator":
        from gpubench.agent.hostfiles.locate import Locator

        return Locator(self._job.site, self._job.env)


def _in_package(path: str) -> bool:
    if ":" not in path:  # a build with nothing to do is mostly imports
        return False
    from gpubench.contract.files import split_package

    return split_package(path) is not None


def _run_path(folder: str) -> list[str]:
    """The toolkit's stubs are for linking alone, and would hide the driver."""
    return [] if folder.rstrip("/").endswith("/stubs") else [_for_linker(f"-rpath={folder}")]


def _for_linker(word: str) -> str:
    """nvcc hands it to a shell as it is."""
    return f'-Xlinker="{word}"'
