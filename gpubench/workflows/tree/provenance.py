"""What git can say of a tree: its commit, and how the tree differs from that."""

import shutil
import tempfile
from typing import NamedTuple

from gpubench.contract.events import Emit, Note
from gpubench.contract.manifest import size_of
from gpubench.results.record import RevisionRecord
from gpubench.workflows.tree.git import git
from gpubench.workflows.tree.scan import Tree

_DIFF_FILE = "uncommitted.diff"
_LARGEST_NEW_FILE = 1 << 20
_LARGEST_DIFF = 8 << 20
# Whatever the user's settings. A submodule is one line here, and has a diff of its own.
_PLAIN = (
    *("--no-color", "--no-ext-diff", "--no-textconv", "--binary", "--relative"),
    *("--submodule=short", "--ignore-submodules=dirty"),
)


class Provenance(NamedTuple):
    commit: str = ""  # empty outside a repository
    branch: str = ""
    diff: str = ""  # `git apply` takes it; new files are in it too, and edits in submodules

    @property
    def files(self) -> dict[str, str]:
        """For the run's folder."""
        return {_DIFF_FILE: self.diff} if self.diff else {}

    def describing(self, revision: RevisionRecord) -> RevisionRecord:
        file = _DIFF_FILE if self.diff else ""
        return revision._replace(commit=self.commit, branch=self.branch, diff=file)


def provenance(tree: Tree, emit: Emit) -> Provenance:
    answer = git(tree.root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")
    if answer is None:
        return Provenance()
    commit, branch = answer.splitlines()
    bases, remarks, omitted, diff = {"": commit}, [], [], ""
    for folder in sorted(tree.repositories):  # each after the one that holds it
        outer = max((each for each in bases if folder.startswith(each)), key=len)
        recorded = git(
            tree.root / outer, "rev-parse", f"{bases[outer]}:./{folder[len(outer) : -1]}"
        )
        known = recorded and _commit(tree, folder, recorded.strip())
        bases[folder] = known or _commit(tree, folder, "HEAD")
        if not known:
            remarks.append(f"{folder} is a repository at {bases[folder] or 'no commit'}")
    for folder, base in bases.items():
        changes, large = _changes(tree, folder, base) if base else ("", [])
        if changes is None or len(diff) + len(changes) > _LARGEST_DIFF:
            changes, large = "", ["the uncommitted changes" + (f" in {folder}" if folder else "")]
        diff += changes
        omitted += large
    if omitted:
        emit(Note(f"the run's diff leaves out {', '.join(omitted[:3])}: too large", warning=True))
    remarks += [f"left out: {name}" for name in omitted]
    return Provenance(commit, branch, "".join(f"# {remark}\n" for remark in remarks) + diff)


def _commit(tree: Tree, folder: str, name: str) -> str:
    """Empty if the repository in that folder lacks it."""
    return (git(tree.root / folder, "rev-parse", "--verify", f"{name}^{{commit}}") or "").strip()


def _changes(tree: Tree, folder: str, base: str) -> tuple[str | None, list[str]]:
    """One repository's diff, and the new files that are too large for it.

    Leaves the repository as it is: new files are added to a copy of its index.
    """
    here = tree.root / folder
    index = here / (git(here, "rev-parse", "--git-path", "index") or "").removesuffix("\n")
    untracked = (git(here, "ls-files", "-z", "--others", "--exclude-standard") or "").split("\0")
    sizes = {
        p: size_of(tree.manifest[folder + p]) for p in untracked if folder + p in tree.manifest
    }
    small = [path for path, size in sizes.items() if size <= _LARGEST_NEW_FILE]
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LITERAL_PATHSPECS": "1"}
        if index.is_file():
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        if small:
            add = ("add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            git(here, *add, env=env, input="\0".join(small))
        options = [*_PLAIN, f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}"]
        options += ["--no-renames"] if folder else []  # git writes those without the prefix
        diff = git(here, "diff", *options, base, "--", env=env)
    return diff, sorted(folder + path for path in sizes.keys() - small)
