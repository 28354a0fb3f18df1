"""Where a server runs."""

import os
import re
from pathlib import Path
from typing import Optional

from gpubench.agent.servers.store.root import root
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.agent.tree.workspaces import Workspace
from gpubench.contract.manifest import key_of
from gpubench.contract.server_state import ServerPlan


def snapshot_of(plan: ServerPlan) -> Snapshot:
    return Snapshot(plan.site.state, plan.tree)


def workspace_of(plan: ServerPlan) -> Workspace:
    """The same for every launch of a name, of which a machine runs one at a time."""
    readable = re.sub(r"[^\w-]", "-", plan.recipe.name, flags=re.ASCII)[:64]
    owner = key_of(str(root()), plan.recipe.name)[:8]
    return Workspace(plan.site.state, f"server-{readable}-{owner}")


def cwd_of(plan: ServerPlan, tree: Optional[Path] = None) -> Path:
    """In that copy of its `tree`. Checks read the snapshot: the workspace may be in use."""
    return (tree or snapshot_of(plan).path) / os.path.expanduser(plan.recipe.cwd)


def plugins_of(plan: ServerPlan, tree: Optional[Path] = None) -> list[Path]:
    top = tree or snapshot_of(plan).path
    return [top / os.path.expanduser(folder) for folder in plan.recipe.plugins]
