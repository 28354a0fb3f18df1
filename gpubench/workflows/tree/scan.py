"""Reads the project's files into a tree."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpubench.config.ignore import Rules
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Emit, Note, unheard
from gpubench.contract.manifest import Manifest, tree_hash
from gpubench.storage.hashing import Hasher
from gpubench.workflows.tree.repository import Repository, git_folder

MAX_FILES = 200_000

_NEVER = frozenset({".git", ".gpubench", "__pycache__"})
# Inside an ignored folder, git keeps what it tracks and nothing else.
_ONLY_TRACKED = Rules(["*"])


class Tree(NamedTuple):
    root: Path
    hash: str
    manifest: Manifest
    repositories: tuple[str, ...] = ()  # the folders, such as submodules, that have their own


def scan(
    root: Path,
    exclude: Sequence[str],
    hasher: Hasher,
    emit: Emit,
    repository: Repository | None = None,
) -> Tree:
    """`repository` stands in for the one that `root` is in."""
    repository = repository or Repository(root)
    manifest = {}
    try:
        walk = _Walk(root, Rules(exclude), emit)
        # Counted before any is read: a data set that was left in could take an hour to hash.
        found = walk.files("", repository, repository.inherited_rules(), ())
        files = list(islice(found, MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise _too_many(root, [path for path, _ in files])
        walk.name_unreadable({"": repository, **walk.repositories})
        for path, status in files:
            try:
                manifest[path] = hasher.entry(path, status)
            except FileNotFoundError:  # an editor's temporary file
                continue
    except OSError as error:
        raise BadInput(
            f"cannot read this: {error.strerror}",
            where=str(error.filename),
            fix="make it readable, or add it to `exclude` in hosts.yaml",
        ) from None
    return Tree(root, tree_hash(manifest), manifest, tuple(walk.repositories))


def paths_in(root: Path, exclude: Sequence[str]) -> list[str]:
    """Those that a scan would read."""
    repository = Repository(root)
    walk = _Walk(root, Rules(exclude), unheard)
    found = walk.files("", repository, repository.inherited_rules(), ())
    return [path for path, _ in islice(found, MAX_FILES)]


def _too_many(root: Path, paths: Sequence[str]) -> BadInput:
    folders = Counter(os.path.dirname(path).partition("/")[0] for path in paths)
    ((fullest, count),) = folders.most_common(1)
    return BadInput(
        f"the project has more than {MAX_FILES:,} files",
        where=str(root / fullest),
        evidence=f"at least {count:,} of them are there",
        fix="leave data and environments out, in .gitignore or `exclude`",
    )


class _Walk:
    """Follows links, so that what they point to arrives even from outside the project."""

    def __init__(self, root: Path, exclude: Rules, emit: Emit) -> None:
        self._root, self._exclude, self._emit = root, exclude, emit
        self.repositories: dict[str, Repository] = {}

    def files(
        self,
        folder: str,
        repository: Repository,
        rules: list[Rules],
        above: tuple[tuple[int, int], ...],
    ) -> Iterator[tuple[str, os.stat_result]]:
        """`folder` is empty or ends in a slash; `above` identifies the folders that lead to it."""
        here = os.stat(f"{self._root}/{folder}")
        if (here.st_dev, here.st_ino) in above:
            self._pass_over(folder, "it is a link to a folder that contains it")
            return
        above = (*above, (here.st_dev, here.st_ino))
        items = list(os.scandir(f"{self._root}/{folder}"))
        named = {item.name: item for item in items if item.name in (".git", ".gitignore")}
        if folder and ".git" in named and self._is_own_repository(folder, repository):
            repository = self.repositories[folder] = Repository(self._root, folder)
            rules = repository.inherited_rules()
        own = named.get(".gitignore")
        if own and own.is_file(follow_symlinks=False) and _ONLY_TRACKED not in rules:
            rules = [Rules.read(Path(own), "", len(folder), repository.ignores_case), *rules]
        for item in items:
            path = folder + item.name
            try:
                status = item.stat()
            except OSError:
                status = None
            is_folder = status is not None and stat.S_ISDIR(status.st_mode)
            ours = not folder and item.is_symlink() and os.readlink(item).startswith(".gpubench/")
            below = (
                None
                if ours or item.name in _NEVER
                else self._admit(item, path, is_folder, repository, rules)
            )
            if below is None:
                continue
            if is_folder:
                yield from self.files(f"{path}/", repository, below, above)
            elif status and stat.S_ISREG(status.st_mode):
                yield path, status
            elif status:
                self._pass_over(path, "it is not a regular file")
            elif item.is_symlink():
                self._pass_over(path, f"it links to {os.readlink(item)}, which is not there")
            elif os.path.lexists(item) or not os.access(os.path.dirname(item), os.X_OK):
                item.stat()  # raises the reason

    def name_unreadable(self, repositories: dict[str, Repository]) -> None:
        for folder, repository in repositories.items():
            if repository.unreadable:
                text = (
                    f"`git ls-files` fails in {self._root / folder}, so files that git tracks"
                    " are not synced if they match an ignore rule"
                )
                self._emit(Note(text, warning=True))

    def _is_own_repository(self, folder: str, outer: Repository) -> bool:
        """Git looks for none behind a link, nor in a folder whose files it tracks."""
        path = self._root / folder
        direct = path.resolve() == self._root.resolve() / folder
        return direct and git_folder(path) is not None and not outer.tracks(folder)

    def _admit(
        self,
        item: os.DirEntry[str],
        path: str,
        is_folder: bool,
        repository: Repository,
        rules: list[Rules],
    ) -> list[Rules] | None:
        """None if it is left out; otherwise the rules for what is in it."""
        for level in (self._exclude, *rules):
            excluded = level.verdict(path, is_folder)
            if excluded and level is not self._exclude:
                if item.is_symlink() and repository.tracks(path):  # and so all that it leads to
                    return [each for each in rules if each is not _ONLY_TRACKED]
                if repository.tracks(path) or (is_folder and repository.tracks(f"{path}/")):
                    return [_ONLY_TRACKED]
            if excluded is not None:
                return None if excluded else rules
        return rules

    def _pass_over(self, path: str, reason: str) -> None:
        self._emit(Note(f"{path.rstrip('/')} is not synced: {reason}", warning=True))
