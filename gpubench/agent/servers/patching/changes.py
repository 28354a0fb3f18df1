"""Works out what a recipe's diffs make of the installed packages. It writes nothing."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.hostfiles import diffs, packages, patches
from gpubench.agent.hostfiles.diffs import FileDiff
from gpubench.agent.process import commands
from gpubench.agent.servers.store.places import cwd_of, snapshot_of
from gpubench.agent.servers.store.variables import environment_of
from gpubench.contract.errors import BadInput, HostError
from gpubench.contract.patches import Patch
from gpubench.contract.server_state import ServerPlan
from gpubench.contract.site import program_path

# For the server's Python, which may know syntax that the agent's does not.
_COMPILE = """
import json, sys
for path, text in json.load(sys.stdin).items():
    try:
        compile(text.encode("latin-1"), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        print(json.dumps([path, error.args[0], getattr(error, "lineno", None)]))
        break
"""


class PackageFile(NamedTuple):
    package: str  # as `import` names it
    place: Path  # the package's folder, or the one file of a module
    path: Path  # within it; links on the way have not been followed


class FileChange(NamedTuple):
    file: PackageFile
    before: Optional[bytes]  # None where there is no such file
    after: Optional[bytes]
    sources: tuple[str, ...] = ()  # the diffs that change it

    def as_patch(self, server: str) -> Patch:
        path, sides = str(self.file.path), (self.before or b"", self.after or b"")
        original, patched = map(patches.digest_of, sides)
        diff, source = diffs.unified(path, path, *sides), ", ".join(self.sources)
        return Patch(path, original, patched, 0.0, diff, source=source, held_for=server)


def of(plan: ServerPlan) -> list[FileChange]:
    """Each diff applies to what those before it have left. Refuses what could not run."""
    if not plan.recipe.patches:
        return []
    python, env = _as_it_runs(plan)
    installed = _Installed(python, env)
    for name in plan.recipe.patches:
        for file in diffs.parse(plan.diffs[name], name):
            installed.apply(file, name)
    changes = [change for change in installed.changes.values() if change.before != change.after]
    _require_valid_python(changes, python, env)
    for change in changes:
        _refuse_if_compiled(change)
    return changes


def _as_it_runs(plan: ServerPlan) -> tuple[str, dict[str, str]]:
    """The Python and environment that find the server's packages, as far as its recipe tells."""
    python, env, cwd = plan.site.interpreter, environment_of(plan), cwd_of(plan)
    first, *rest = plan.recipe.command or ("",)
    if re.fullmatch(r"([/~].*/)python[\d.]*", first):
        python = program_path(first)
    if rest[:1] == ["-m"] and not cwd.is_relative_to(snapshot_of(plan).path):
        env["PYTHONPATH"] = ":".join(filter(None, [str(cwd), env.get("PYTHONPATH")]))
    return python, env


class _Installed:
    def __init__(self, python: str, env: Mapping[str, str]) -> None:
        self._python, self._env = python, env
        self._places: dict[str, list[str]] = {}
        self.changes: dict[Path, FileChange] = {}

    def apply(self, file: FileDiff, source: str) -> None:
        old, new = (name and self._locate(name, file.where) for name in (file.old, file.new))
        content = self._present(old).after if old else b""
        if old and content is None:
            raise BadInput(
                f"this diff changes {file.old}, which {old.package} does not have",
                where=file.where,
                evidence=f"there is no {old.path}",
                fix="see whether it was made for another version of the package",
            )
        if new and new != old and (self._present(new).after is not None or new.path.is_dir()):
            what = f"this diff creates {file.new}, which {new.package} has already"
            raise BadInput(what, where=file.where, evidence=str(new.path))
        result = diffs.apply(file, content or b"")
        if result and not new:
            what = f"this diff deletes {file.old}, which has lines that the diff does not"
            raise BadInput(what, where=file.where)
        for target, after in ((old, None), (new, result)):
            if target:
                change = self._present(target)
                sources = tuple(dict.fromkeys((*change.sources, source)))
                self.changes[target.path] = change._replace(after=after, sources=sources)

    def _present(self, file: PackageFile) -> FileChange:
        content = file.path.read_bytes() if file.path.is_file() else None
        return self.changes.get(file.path) or FileChange(file, content, content)

    def _locate(self, name: str, where: str) -> PackageFile:
        """Folders before the package's are dropped, such as `python/` in a diff of its sources."""
        parts = Path(os.path.normpath(name)).parts
        if found := list(self._readings(parts)):
            return min(found, key=self._missing_parts)
        raise HostError(
            f"{name} is in no package that {self._python} has",
            where=where,
            fix="begin the path with the package's name, as `import` takes it, and see that the"
            " recipe's `python` is the one that has it; leave out what is not installed, as in"
            " `git diff -- python/`",
        )

    def _readings(self, parts: tuple[str, ...]) -> Iterator[PackageFile]:
        for index, part in enumerate(parts):
            name, rest = part.removesuffix(".py"), parts[index + 1 :]
            for place in map(Path, self._places_of(name) if name.isidentifier() else ()):
                if (rest and name == part) if place.is_dir() else (not rest and place.name == part):
                    file = PackageFile(name, place, place.joinpath(*rest))
                    yield file
                    if not self._missing_parts(file):
                        return

    def _places_of(self, name: str) -> list[str]:
        if name not in self._places:
            self._places[name] = packages.of_module(name, self._python, self._env)
        return self._places[name]

    def _missing_parts(self, file: PackageFile) -> int:
        if file.path in self.changes:
            return 0
        return sum(not path.exists() for path in (file.path, *file.path.parents))


def _refuse_if_compiled(change: FileChange) -> None:
    """Cython and mypyc leave the source beside the module that Python takes in its place."""
    path = change.file.path
    built = (*path.parent.glob(f"{path.stem}.so"), *path.parent.glob(f"{path.stem}.*.so"))
    if path.suffix == ".py" and built:
        raise BadInput(
            f"a patch to {path.name} would have no effect: Python takes a compiled module",
            where=", ".join(change.sources),
            evidence=str(built[0]),
            fix="install the package without its compiled modules, or patch a caller",
        )


def _require_valid_python(changes: list[FileChange], python: str, env: Mapping[str, str]) -> None:
    modules = {str(c.file.path): c for c in changes if c.file.path.suffix == ".py" and c.after}
    if not modules:
        return
    texts = {path: (change.after or b"").decode("latin-1") for path, change in modules.items()}
    done = commands.run([python, "-IS", "-c", _COMPILE], env, input=json.dumps(texts))
    if done.returncode:
        raise HostError(f"{python} could not check the patched files", evidence=done.stderr.strip())
    if done.stdout:
        path, complaint, line = json.loads(done.stdout)
        lines = (modules[path].after or b"").decode(errors="replace").split("\n")
        raise BadInput(
            f"the patched {os.path.basename(path)} is not valid Python: {complaint}",
            where=", ".join(modules[path].sources),
            evidence=f"{path}:{line}: {lines[min(line, len(lines)) - 1].strip()}" if line else path,
        )
