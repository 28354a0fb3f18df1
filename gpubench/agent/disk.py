"""What gpubench holds on the host, and the handler of `gpubench clean`."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from gpubench.agent import old_agents
from gpubench.agent.build.cache import Cache
from gpubench.agent.context import Context
from gpubench.agent.environment import check_dir
from gpubench.agent.jobs import journal
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.servers import reservation
from gpubench.agent.servers.status import state as server_state
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.root import root
from gpubench.agent.tree import space, workspaces
from gpubench.agent.tree.contents import Contents
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.mirror import Mirror, against_site
from gpubench.agent.tree.outputs import Outputs
from gpubench.agent.tree.workspaces import Workspace
from gpubench.contract.disk import CleanReply, CleanRequest, Holding
from gpubench.contract.errors import BadInput
from gpubench.contract.package import BUNDLE
from gpubench.contract.site import Site
from gpubench.storage import locks
from gpubench.storage.scratch import scratch_folder
from gpubench.storage.usage import bytes_on_disk

# A launch takes its library within this time of building it.
_LIBRARY_S = 3600
_AGAINST = "another revision's mirror"


def _places(site: Site) -> dict[str, list[Path]]:
    """By kind. The first path is the one that is shown."""
    state = site.state
    return {
        "workspaces": [state / "workspaces"],
        "snapshots": [state / "snapshots", state / "contents"],
        "build cache": [state / "cache"],
        "outputs": [state / "built"],
        "libraries": [state / "libraries"],
        "scratch": [state / "scratch"],
        "agents": [BUNDLE.parent] if old_agents.installed() else [],
        _AGAINST: [against_site(site).mirror],
        "jobs": [state / "jobs"],
        "servers and patches": [root().parent],
    }


def holdings(site: Site) -> list[Holding]:
    """Without the mirror and the kept files, which are the user's."""
    sizes = ((kind, paths, bytes_on_disk(paths)) for kind, paths in _places(site).items())
    return [Holding(kind, str(paths[0]), size) for kind, paths, size in sizes if size]


def kept_files(site: Site) -> list[Holding]:
    """Empty if there are none."""
    folder = site.state / "kept"
    on_host = ["gpubench", "exec", "--host", site.name, "--"]
    relative = str(folder.relative_to(site.mirror))
    advice = (
        "gpubench never deletes kept files: it did not write them, and they may be the only copies"
        f"\nto list them: {shlex.join([*on_host, 'du', '-ah', relative])}"
        f"\nto delete them: {shlex.join([*on_host, 'rm', '-rf', relative])}"
    )
    size = bytes_on_disk(folder.glob("*"))
    return [Holding("kept files", str(folder), size, advice=advice)] if size else []


def clean(context: Context, request: CleanRequest) -> CleanReply:
    check_dir(request.site)
    cleaner, found = _Cleaner(context, request), []
    for holding in holdings(request.site):
        freed = cleaner.steps[holding.kind]() if holding.kind in cleaner.steps else 0
        found.append(holding._replace(freed_bytes=min(freed, holding.held_bytes)))
    found += kept_files(request.site)  # last, since cleaning adds to them
    return CleanReply(tuple(found), tuple(cleaner.keeper.kept))


class _Cleaner:
    """Each step returns the bytes that it frees, or would in a dry run."""

    def __init__(self, context: Context, request: CleanRequest) -> None:
        self._context, self._site, self._state = context, request.site, request.site.state
        self._acting = not request.dry_run
        self.keeper = Keeper(self._state)
        self.steps: dict[str, Callable[[], int]] = {
            "workspaces": self._workspaces,
            "snapshots": self._snapshots,
            "build cache": self._cache,
            "outputs": self._outputs,
            "libraries": self._libraries,
            "scratch": self._scratch,
            "agents": self._agents,
            _AGAINST: self._against,
        }

    def _workspaces(self) -> int:
        idle = [workspace for workspace in Workspace.all(self._state) if not workspace.in_use()]
        size = sum(w.tracked_bytes() for w in idle) + bytes_on_disk(w.built for w in idle)
        if self._acting:
            workspaces.remove_idle(self._state, self._context, self.keeper, leaving=0)
        return size

    def _snapshots(self) -> int:
        spared, contents = self._trees_still_needed(), Contents(self._state)
        places = _places(self._site)["snapshots"]
        with space.tree_lock(self._state, self._context):
            before = bytes_on_disk(places)
            if self._acting:
                with contents.opened():
                    space.evict(self._state, contents, space.NOTHING_OLD, self.keeper, spared)
                return before - bytes_on_disk(places)
            with space.unused_snapshots(self._state, spared) as (unused, _):
                going = {snapshot.tree for snapshot in unused}
            staying = (p for p in places[0].glob("*") if p.name.partition(".")[0] not in going)
            return before - bytes_on_disk(staying)

    def _cache(self) -> int:
        before = bytes_on_disk(self._state.glob("cache/*"))
        if not self._acting:
            return before
        Cache(self._state).evict(0)
        return max(0, before - bytes_on_disk(self._state.glob("cache/*")))

    def _outputs(self) -> int:
        outputs = Outputs(self._state)
        size = bytes_on_disk(Path(output.path) for output in outputs.listed().outputs)
        if self._acting:
            outputs.empty(self._context)
        return size

    def _libraries(self) -> int:
        """A server has its own copy. An `ab` takes one at each of its launches."""
        if self._unfinished_abs():
            return 0
        built = self._state.glob("libraries/*")
        old = [library for library in built if time.time() - library.stat().st_ctime > _LIBRARY_S]
        size = bytes_on_disk(library for library in old if library.stat().st_nlink == 1)
        for library in old if self._acting else ():
            library.unlink(missing_ok=True)
        return size

    def _scratch(self) -> int:
        """Making a scratch folder removes the abandoned ones."""
        before = bytes_on_disk(self._state.glob("scratch/*"))
        if not self._acting:
            return 0
        with suppress(OSError), scratch_folder(self._state):
            pass
        return max(0, before - bytes_on_disk(self._state.glob("scratch/*")))

    def _agents(self) -> int:
        unused = old_agents.unused(self._site, old_agents.installed())
        size = bytes_on_disk(unused)
        for agent in unused if self._acting else ():
            old_agents.remove(agent)
        return size

    def _against(self) -> int:
        """What `make` wrote there stays."""
        mirror = Mirror(against_site(self._site), self._context.emit)
        if (lock := locks.try_lock(mirror.lock_file)) is None:
            return 0
        with lock:
            size = mirror.tracked_bytes()
            if self._acting:
                mirror.empty(self.keeper)
            return size

    def _trees_still_needed(self) -> set[str]:
        """For a rollback, `ab --stop` or `ab --resume`: the laptop may have moved on from them."""
        launches = server_state.live()
        for held in reservation.unsettled(self._context, None):
            launches += [ServerFolder(held.plan.recipe.name, held.displaced)]
        trees = {tree for folder in self._unfinished_abs() for tree in folder.spec().trees}
        for folder in launches:
            with suppress(BadInput):  # it displaced nothing
                trees.add(folder.launch().plan.tree)
        return trees

    def _unfinished_abs(self) -> list[JobFolder]:
        """Those under way, and the latest if it was cut short."""
        found = []
        for folder in JobFolder.all(self._site):
            with suppress(BadInput):  # deleted meanwhile
                found += [folder] if folder.spec().kind == "ab" else []
        end = journal.finish_of(found[-1].journal) if found and found[-1].journal.exists() else None
        resumable = found[-1:] if end is None or end.problem else []
        return resumable + [folder for folder in found if folder.supervised]
