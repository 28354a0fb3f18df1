"""Handlers that put a patched file in place, and take it out again."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.context import Context
from gpubench.agent.hostfiles import diffs, patches
from gpubench.agent.hostfiles.locate import Locator
from gpubench.agent.hostfiles.patches import digest_of
from gpubench.agent.hostfiles.sending import open_regular
from gpubench.agent.tree.mirror import Mirror
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.events import Note
from gpubench.contract.files import split_package
from gpubench.contract.patches import LARGEST_BYTES, Change, Patch, Push, Undo
from gpubench.contract.site import Site
from gpubench.storage import durable, locks, stored
from gpubench.storage.removal import drop_bytecode

_LARGEST_DIFFED = 4 << 20


def push(context: Context, request: Push) -> Change:
    path = _resolve(request.site, request.target)
    _refuse_if_synced(context, request.site, path)
    with _exclusively(context, request.dry_run):
        present = _read(path)
        if present == request.content:
            return Change(path, "unchanged")
        if present is None or digest_of(present) not in request.bases:
            raise Refused(
                "the host's copy has changed since it was pulled",
                where=path,
                evidence="it is gone" if present is None else _diff(path, present, request.content),
                fix="`gpubench pull --force` fetches it and keeps yours beside it; patch that anew",
            )
        earlier = _recorded(path)
        if earlier and earlier.patched == digest_of(present):
            original = _original(earlier)
        else:
            original = present
            if earlier and earlier.original != digest_of(present):
                kept = patches.original_of(earlier)
                context.emit(Note(f"--revert will not go back as far as {kept}", warning=True))
        whole = _diff(path, original, request.content)
        patch = Patch(path, digest_of(original), digest_of(request.content), time.time(), whole)
        if not request.dry_run:
            with _replacing(path, request.content):  # so the original is safe before it goes
                _keep(patch, original)
            if original == request.content:
                patches.record_of(path).unlink()
        diff = _diff(path, present, request.content)
        return Change(path, "pushed", diff, str(patches.original_of(patch)))


def undo(context: Context, request: Undo) -> Change:
    path = _resolve(request.site, request.target)
    with _exclusively(context, request.dry_run):
        try:
            patch = _recorded(path)
        except stored.Damaged:
            if not request.forget:
                raise
            patch = Patch(path, original="", patched="", pushed=0)
        if patch is None:
            fix = "see `gpubench push --list`"
            raise Failed("no patch has been pushed to this file", where=path, fix=fix)
        change = Change(path, "forgotten", original=str(patches.original_of(patch)))
        if not request.forget:
            present, original = _read(path), _original(patch)
            if present is None or digest_of(present) not in (patch.patched, patch.original):
                raise Refused(
                    "the host's copy has changed since it was pushed",
                    where=path,
                    evidence=f"the original is kept as {change.original}",
                    fix="if it was reinstalled, `gpubench push --forget` drops the record",
                )
            change = change._replace(action="reverted", diff=_diff(path, present, original))
            if not request.dry_run and present != original:
                with _replacing(path, original):
                    pass
        if not request.dry_run:
            patches.record_of(path).unlink()
        return change


def listing(context: Context, _: None) -> tuple[Patch, ...]:
    return patches.in_place(context.emit)


def _resolve(site: Site, target: str) -> str:
    """A link stays a link: the file behind it is the one that is patched."""
    if not split_package(target):
        return os.path.realpath(site.mirror / os.path.expanduser(target))
    match, *others = Locator(site).find(target)
    if others:
        raise BadInput(f"{target} names {len(others) + 1} files, and a push takes one")
    return os.path.realpath(match.path)


def _refuse_if_synced(context: Context, site: Site, path: str) -> None:
    synced = Mirror(site, context.emit).synced_paths()
    if ".gpubench" in Path(path).parts or os.path.relpath(path, site.mirror.resolve()) in synced:
        fix = "edit the project's own copy, and sync"
        raise BadInput("gpubench writes this file, and would undo the patch", where=path, fix=fix)


def _exclusively(context: Context, dry_run: bool) -> AbstractContextManager[None]:
    if dry_run:
        return nullcontext()
    durable.make_folders(patches.folder().parent)
    patches.folder().mkdir(mode=0o700, exist_ok=True)  # originals may be private
    durable.flush(patches.folder().parent)
    return locks.exclusively(patches.folder() / "lock", context, "another push")


def _read(path: str) -> Optional[bytes]:
    with suppress(FileNotFoundError), open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > LARGEST_BYTES:
            raise BadInput(f"a push takes files of up to {LARGEST_BYTES >> 20} MiB", where=path)
        return file.read()
    return None


def _recorded(path: str) -> Optional[Patch]:
    try:
        return stored.load(patches.record_of(path), Patch, patches.FORMAT)
    except stored.Damaged as error:
        raise stored.Damaged(
            f"the record of the patch to {path} is damaged",
            where=error.problem.where,
            evidence=f"the original is among the files in {patches.folder() / 'originals'}",
            fix="copy it back or reinstall the package, then `gpubench push --forget`",
        ) from None


def _keep(patch: Patch, original: bytes) -> None:
    stored.write_atomically(patches.original_of(patch), original, durable=True)
    stored.save(patches.record_of(patch.path), patch, patches.FORMAT, durable=True)


def _original(patch: Patch) -> bytes:
    kept = str(patches.original_of(patch))
    content = _read(kept)
    if content is None or digest_of(content) != patch.original:
        fix = "reinstall the package, then drop the record with `gpubench push --forget`"
        raise Failed("the kept original is missing or damaged", where=kept, fix=fix)
    return content


@contextmanager
def _replacing(path: str, content: bytes) -> Iterator[None]:
    """By a rename after the body, which spares a process that maps the file, and hard links to it
    from other venvs."""
    before, draft = os.stat(path), Path(path).with_name(f".{stored.unique_name()}.draft")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            with suppress(PermissionError):
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
            os.fsync(file.fileno())
        yield
        draft.replace(path)
        durable.flush(draft.parent)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = path
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
    drop_bytecode(Path(path))


def _diff(path: str, old: bytes, new: bytes) -> str:
    """As `patch` takes it."""
    if old == new:
        return ""
    if any(b"\0" in content or len(content) > _LARGEST_DIFFED for content in (old, new)):
        return f"{path}: {len(old):,} bytes become {len(new):,}; binary, or too long to show\n"
    return diffs.unified(path, path, old, new)
