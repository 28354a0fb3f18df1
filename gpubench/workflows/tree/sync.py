"""The laptop's half of a sync; see agent/tree/sync.py."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubench.config.hosts import Project
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Note, Progress, unheard
from gpubench.contract.manifest import Manifest, difference, size_of
from gpubench.contract.sync import SYNC, Kept, Offer, SyncOutcome
from gpubench.storage import stored
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.tree.scan import Tree, scan

# Up to this much rides along with a request: starting rsync costs six round trips.
_INLINE_BYTES = 256 << 10
_LARGE_GIB = 1
_DELIVERIES = 2


class Synced(NamedTuple):
    """The result of `sync`, and an event of the commands that sync first."""

    host: str
    dir: str
    tree: str
    files: int
    added: tuple[str, ...]
    changed: tuple[str, ...]
    removed: tuple[str, ...]
    restored: tuple[str, ...]  # of those added or changed: what had been altered on the host
    kept: tuple[Kept, ...]
    dry_run: bool


class _Sent(NamedTuple):
    """The last tree that this host took. Only a guess at what it has: it verifies everything."""

    tree: str = ""
    files: Manifest = {}  # noqa: RUF012


def working_tree(remote: Remote, dry_run: bool = False) -> Tree:
    project = remote.project
    hasher = project.hasher()
    tree = scan(project.root, project.exclude, hasher, remote.emit)
    if not dry_run:
        stored.make_state_folder(project.state)
        hasher.save()
    return tree


def glance(project: Project) -> Tree | None:
    """The working tree, for a command that sends none. Its faults are for a sync to name."""
    hasher = project.hasher()
    try:
        tree = scan(project.root, project.exclude, hasher, unheard)
    except BadInput:
        return None
    if project.state.is_dir():
        with suppress(OSError):  # it only spares the next command the reading
            hasher.save()
    return tree


def has_changed(remote: Remote, since_hash: str) -> bool:
    """A working tree that cannot be scanned counts as changed."""
    tree = glance(remote.project)
    return tree is None or tree.hash != since_hash


def sync(remote: Remote, dry_run: bool, make_current: bool) -> Synced:
    synced = send(remote, working_tree(remote, dry_run), dry_run)
    if make_current and not dry_run:
        remote.make_current()
    return synced


def send(remote: Remote, tree: Tree, dry_run: bool = False, mirror: bool = True) -> Synced:
    """Afterwards the host has verified the tree, and keeps its snapshot while `remote` is open."""
    record = _sent_record(remote)
    sent = stored.load_cached(record, _Sent) or _Sent()
    offer = _offer(remote, tree, sent)._replace(dry_run=dry_run, mirror=mirror)
    _warn_if_large(remote, offer.entries)
    answer = remote.call(SYNC, offer)
    if answer.outcome is None and not answer.missing:
        _warn_if_large(remote, sent.files)
        offer = offer._replace(base="", entries=tree.manifest)
        answer = remote.call(SYNC, offer)
    complaints = ""
    for _ in range(_DELIVERIES):
        if answer.missing:
            inline = _inline(tree, answer.missing)
            if not inline:
                complaints = _deliver(remote, tree, answer.missing, answer.staging)
            answer = remote.call(SYNC, offer._replace(inline=inline, staging=answer.staging))
    if answer.outcome is None:
        raise Failed(
            f"what arrived of {', '.join(answer.missing[:3]) or 'the tree'} is not what was read",
            where=remote.host.name,
            evidence=complaints,
            fix="if it was being written meanwhile, run the command again, or exclude it",
        )
    if mirror and not dry_run and sent.tree != tree.hash:
        stored.save(record, _Sent(tree.hash, tree.manifest))
    return _summary(remote, tree, answer.outcome, dry_run)


def last_sent(remote: Remote) -> Manifest:
    """Empty if this project has not been synced to the host."""
    return (stored.load_cached(_sent_record(remote), _Sent) or _Sent()).files


def _sent_record(remote: Remote) -> Path:
    return remote.project.state / "sent" / f"{remote.host.name}.json"


def _offer(remote: Remote, tree: Tree, sent: _Sent) -> Offer:
    changes = difference(sent.files, tree.manifest)
    paths = changes.added + changes.changed
    entries = {path: tree.manifest[path] for path in paths}
    return Offer(remote.site, tree.hash, sent.tree, entries, changes.removed, _inline(tree, paths))


def _warn_if_large(remote: Remote, entries: Manifest) -> None:
    sizes = {path: size_of(entry) / (1 << 30) for path, entry in entries.items()}
    if (total := sum(sizes.values())) >= _LARGE_GIB:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        names = ", ".join(f"{path} ({sizes[path]:.2f} GiB)" for path in largest)
        text = f"{total:.1f} GiB is new to this host, most of all {names}; see `exclude`"
        remote.emit(Note(text, warning=True))


def _inline(tree: Tree, paths: Sequence[str]) -> dict[str, bytes]:
    """All of them, or none."""
    if sum(size_of(tree.manifest[path]) for path in paths) <= _INLINE_BYTES:
        with suppress(OSError):
            return {tree.manifest[path]: (tree.root / path).read_bytes() for path in paths}
    return {}


def _deliver(remote: Remote, tree: Tree, paths: Sequence[str], staging: str) -> str:
    total = sum(size_of(tree.manifest[path]) for path in paths)
    remote.emit(Progress(f"sending {len(paths)} files, {total / (1 << 20):,.1f} MiB"))
    if remote.host.endpoint.transport != "local":
        from gpubench.transport import rsync

        return rsync.send(remote.host.endpoint, tree.root, paths, staging)
    for path in paths:
        target = Path(staging, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # it may be a link to the previous version
        with suppress(FileNotFoundError):
            shutil.copyfile(tree.root / path, target)
    return ""


def _summary(remote: Remote, tree: Tree, outcome: SyncOutcome, dry_run: bool) -> Synced:
    return Synced(
        remote.host.name,
        outcome.dir,
        tree.hash,
        len(tree.manifest),
        *outcome.changes,
        outcome.restored,
        outcome.kept,
        dry_run,
    )
