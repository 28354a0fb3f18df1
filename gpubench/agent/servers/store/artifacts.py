"""The files that a recipe's `artifacts` name."""

import glob
import os
import shutil
from contextlib import suppress
from pathlib import Path

from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.places import cwd_of, snapshot_of
from gpubench.storage import durable
from gpubench.storage.copying import link_or_copy
from gpubench.storage.stored import unique_name


def link_of(folder: ServerFolder) -> Path:
    """Leads to the launch's workspace, from its start until its artifacts have been taken out."""
    return folder.path / "workspace"


def matching(folder: ServerFolder) -> dict[str, Path]:
    """The files that the recipe's `artifacts` match now, by the names that `pull` gives them."""
    plan, found = folder.launch().plan, {}
    cwd = cwd_of(plan, _tree_of(folder))
    for pattern in plan.recipe.artifacts:
        full = os.path.join(glob.escape(str(cwd)), os.path.expanduser(pattern))
        for match in (Path(os.path.normpath(path)) for path in glob.glob(full, recursive=True)):
            base = cwd if match.is_relative_to(cwd) else match.parent
            for path in filter(os.path.isfile, [match, *match.rglob("*")]):
                found[str(path.relative_to(base))] = path
    return found


def keep(folder: ServerFolder) -> None:
    """Takes them out of the workspace, or the next launch would add to them and own them."""
    tree, tracked = _tree_of(folder), snapshot_of(folder.launch().plan).manifest() or {}
    for name, path in matching(folder).items():
        target, draft = folder.out / name, folder.path / unique_name()
        if path.is_relative_to(tree) and not target.exists():
            with suppress(OSError):
                inside = path.relative_to(tree)
                stays = str(inside) in tracked or path.resolve() != tree.resolve() / inside
                (shutil.copyfile if stays else link_or_copy)(path, draft)
                durable.publish(draft, target)
                if not stays:
                    path.unlink()
    link_of(folder).unlink(missing_ok=True)


def _tree_of(folder: ServerFolder) -> Path:
    """An earlier release's server runs in its snapshot."""
    link = link_of(folder)
    return link.readlink() if link.is_symlink() else snapshot_of(folder.launch().plan).path
