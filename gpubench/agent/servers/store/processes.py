"""A launch's processes, for whoever must do without its supervisor."""

from gpubench.agent.process.process_tree import boot_id, with_descendants
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.processes import ProcessId

# A process that holds hundreds of gigabytes on GPUs takes a while to die.
KILL_WAIT_S = 60.0


def of(folder: ServerFolder) -> list[ProcessId]:
    """Those that bear its mark or that its supervisor last saw, and what descends from them."""
    found: list[ProcessId] = []
    for each in (folder, *folder.members):
        if not _are_gone(each):
            found += [*each.status().family, *each.mark.processes()]
    return with_descendants(found)


def are_known(folder: ServerFolder) -> bool:
    """Whether `of` can miss none. Without the mark, it does not find one that has forked away."""
    return folder.mark.finds_all or folder.scheduler.spans_nodes or _are_gone(folder)


def _are_gone(folder: ServerFolder) -> bool:
    status = folder.status()
    return status.boot not in ("", boot_id()) or bool(status.end and not status.family)
