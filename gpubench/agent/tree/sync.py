"""The host's half of a sync; contract/sync.py has the exchange."""

import os
from contextlib import suppress
from pathlib import Path

from gpubench.agent import old_agents
from gpubench.agent.context import Context
from gpubench.agent.environment import check_dir
from gpubench.agent.tree import space, workspaces
from gpubench.agent.tree.checkout import Update
from gpubench.agent.tree.contents import Contents
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.mirror import Mirror
from gpubench.agent.tree.outputs import Outputs
from gpubench.agent.tree.snapshots import DamagedContent, Snapshot
from gpubench.contract.errors import is_disk_full
from gpubench.contract.events import Note
from gpubench.contract.manifest import Manifest, difference, size_of, tree_hash
from gpubench.contract.sync import Kept, Offer, SyncOutcome, SyncReply
from gpubench.storage import stored
from gpubench.storage.copying import link_or_copy
from gpubench.storage.removal import let_in
from gpubench.storage.scratch import scratch_folder

# Above this size it pays to give rsync the previous version to work from.
_DELTA_BYTES = 1 << 20
_STATE_FOLDERS = (
    "against built cache contents hashes jobs last-built libraries scratch snapshots workspaces"
)


def receive(context: Context, offer: Offer) -> SyncReply:
    site = offer.site
    check_dir(site)
    if not (site.in_place or offer.dry_run):
        let_in(site.mirror.resolve())
    snapshot = Snapshot(site.state, offer.tree)
    earlier = snapshot if offer.base == offer.tree else Snapshot(site.state, offer.base or "none")
    base, removed = earlier.manifest() or {}, set(offer.removed)
    manifest = {**{p: e for p, e in base.items() if p not in removed}, **offer.entries}
    if tree_hash(manifest) != offer.tree:
        manifest = snapshot.manifest() or {}  # the base may have gone since the first offer
        if tree_hash(manifest) != offer.tree:
            return SyncReply()
    sync = _Sync(context, offer, snapshot, manifest, base)
    if offer.dry_run:
        return sync.preview()
    try:
        reply = sync.run()
    except DamagedContent:
        reply = sync.run()
    except OSError as error:
        if not (is_disk_full(error) and site.state.is_dir()):
            raise
        sync.give_up_old_trees()  # a quota does not show in the free space
        reply = sync.run()
    old_agents.tidy(site)
    return reply


class _Sync:
    def __init__(
        self, context: Context, offer: Offer, snapshot: Snapshot, manifest: Manifest, base: Manifest
    ) -> None:
        self._context, self._offer, self._snapshot = context, offer, snapshot
        self._manifest, self._base = manifest, base
        self._site, self._state = offer.site, offer.site.state
        self._contents, self._keeper = Contents(self._state), Keeper(self._state)
        mirrored = offer.mirror and not self._site.in_place
        self._mirror = Mirror(self._site, context.emit) if mirrored else None

    def preview(self) -> SyncReply:
        update = self._mirror.compare(self._manifest) if self._mirror else self._unmirrored()
        return self._reply(update, [Kept(path, "") for path in update.foreign])

    def run(self) -> SyncReply:
        stored.make_state_folder(self._state)
        self._free_state_folders()
        with space.tree_lock(self._state, self._context):
            if missing := self._complete():
                return SyncReply(missing=missing, staging=str(self._staging(missing)))
        workspaces.remove_idle(self._state, self._context, self._keeper)
        if self._offer.mirror:
            Outputs(self._state).follow(self._snapshot, self._context)
        if self._mirror:
            with self._mirror.lock(self._context, "a sync"):
                update = self._mirror.update(self._snapshot, self._context, self._keeper)
                self._name_leftovers()
        else:
            update = self._unmirrored()
        self._keeper.warn_if_large(self._context.emit)
        self._context.synced.add(self._offer.tree)
        return self._reply(update, self._keeper.kept)

    def give_up_old_trees(self) -> None:
        with space.tree_lock(self._state, self._context), self._contents.opened():
            self._evict_all()

    def _free_state_folders(self) -> None:
        """A program may have left a file, or a link to nothing, where one of them belongs."""
        for name in _STATE_FOLDERS.split():
            if (self._state / name).is_dir():
                let_in(self._state / name)
            elif os.path.lexists(self._state / name):
                self._keeper.keep(self._state, name)
                moved_to = self._keeper.kept.pop().moved_to
                self._context.emit(Note(f"{self._state / name} was no folder; kept as {moved_to}"))

    def _name_leftovers(self) -> None:
        """Without a ledger, as after `.gpubench` was deleted, they count as the host's own."""
        deleted = sorted(set(self._offer.removed).difference(self._manifest))
        if left := [path for path in deleted if os.path.isfile(self._site.mirror / path)]:
            more = f" and {len(left) - 1:,} more" if left[1:] else ""
            text = (
                f"you deleted {left[0]}{more}, but {self._site.mirror} has no record that gpubench"
                " wrote it. Delete it there too, or `make` and `exec` will go on seeing it"
            )
            self._context.emit(Note(text, warning=True))

    def _complete(self) -> tuple[str, ...]:
        """Makes the snapshot whole, or returns one path for each content that the host lacks."""
        snapshot, manifest, contents = self._snapshot, self._manifest, self._contents
        doubtful, strays = snapshot.flaws(manifest)
        snapshot.keep_strays(strays, self._keeper)
        self._context.held.enter_context(snapshot.pin(self._context))
        crowded = space.is_short(self._state) and len(Snapshot.all(self._state)) > 1
        if snapshot.path.exists() and not (doubtful or crowded):
            snapshot.record(manifest)
            return ()
        with contents.opened():
            absent = {manifest[path] for path in doubtful} - contents.entries
            if space.is_short(self._state, sum(map(size_of, absent))):
                self._evict_all()
            snapshot.record(manifest)  # which keeps its contents until the rest have come
            with scratch_folder(self._state) as scratch:
                self._rescue_base(scratch)
                if missing := self._obtain(doubtful, scratch):
                    self._require_space(sum(size_of(manifest[path]) for path in missing))
                    return missing
                if snapshot.path.exists():
                    snapshot.repair(manifest, doubtful, scratch, self._keeper)
                else:
                    snapshot.create(manifest, scratch)
            space.bound(snapshot, contents, self._keeper)
        return ()

    def _obtain(self, paths: set[str], scratch: Path) -> tuple[str, ...]:
        contents, offer, mirror = self._contents, self._offer, self._site.mirror
        lacking: dict[str, str] = {}
        for path in sorted(paths):
            entry = self._manifest[path]
            if entry in offer.inline and entry not in contents.entries:
                (draft := scratch / stored.unique_name()).write_bytes(offer.inline[entry])
                contents.take(draft, entry)
            if (
                entry in contents.entries
                or (offer.staging and contents.take(f"{offer.staging}/{path}", entry))
                or contents.copy(f"{mirror}/{path}", entry, scratch)
            ):
                lacking.pop(entry, None)
            else:
                lacking.setdefault(entry, path)
        return tuple(lacking.values())

    def _rescue_base(self, scratch: Path) -> None:
        """A rollback may need a damaged content whose last good copy this sync would replace."""
        if Snapshot(self._state, self._offer.base or "none").path.exists():
            for path, entry in self._base.items():
                if entry not in self._contents.entries:
                    self._contents.copy(f"{self._site.mirror}/{path}", entry, scratch)

    def _evict_all(self) -> None:
        spared, wanted = {self._offer.tree}, self._manifest.values()
        space.evict(self._state, self._contents, space.NOTHING_OLD, self._keeper, spared, wanted)

    def _require_space(self, needed: int) -> None:
        if not space.fits(self._state, needed):
            workspaces.remove_idle(self._state, self._context, self._keeper, leaving=0)
        space.require(self._state, needed, "this sync would send")

    def _staging(self, missing: tuple[str, ...]) -> Path:
        staging = self._context.held.enter_context(scratch_folder(self._state))
        for path in missing:
            if path in self._base and size_of(self._base[path]) > _DELTA_BYTES:
                with suppress(FileNotFoundError):
                    os.makedirs((staging / path).parent, exist_ok=True)
                    link_or_copy(self._contents.path(self._base[path]), staging / path)
        return staging

    def _unmirrored(self) -> Update:
        return Update(difference(self._base, self._manifest))

    def _reply(self, update: Update, kept: list[Kept]) -> SyncReply:
        return SyncReply(
            SyncOutcome(str(self._site.mirror), update.changes, update.restored, tuple(kept))
        )
