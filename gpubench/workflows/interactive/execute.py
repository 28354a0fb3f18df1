"""`gpubench exec` and `gpubench shell`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gpubench.contract.events import Note
from gpubench.contract.jobs import ExecPlan, MirrorBehind
from gpubench.contract.journal import Output
from gpubench.contract.manifest import Manifest, difference
from gpubench.workflows.hosts import cards, jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.interactive import console
from gpubench.workflows.interactive.console import User
from gpubench.workflows.tree import sync
from gpubench.workflows.tree.scan import Tree

Write = Callable[[str, bool], None]


class Executed(NamedTuple):
    host: str
    command: tuple[str, ...]  # empty for the login shell
    status: int | None  # None under --dry-run
    stdout: str = ""
    stderr: str = ""


def run_command(
    remote: Remote, command: Sequence[str], write: Write | None, dry_run: bool, user: User | None
) -> Executed:
    """In the host's `dir`, without a sync. Without `write`, the result holds the output."""
    plan = ExecPlan(tuple(command), remote.host.gpu, stdin=bool(user))
    if dry_run:
        return Executed(remote.host.name, plan.arguments, None)
    return _run(remote, "exec", plan, write, user)


def shell(
    remote: Remote, gpus: tuple[str, ...], lock: bool, write: Write, dry_run: bool, user: User
) -> Executed:
    policy = cards.policy(remote, gpus)
    if dry_run:
        return Executed(remote.host.name, (), None)
    if remote.site.on_slurm and not lock:
        remote.emit(Note("this shell is on the login node; --lock asks Slurm for a GPU"))
    plan = ExecPlan((), policy, stdin=True, window=user.window(), lock=lock)
    return _run(remote, "shell", plan, write, user)


def _run(
    remote: Remote, title: str, plan: ExecPlan, write: Write | None, user: User | None
) -> Executed:
    sent = {} if remote.site.in_place else sync.last_sent(remote)
    tree = sync.glance(remote.project) if sent else None
    pieces: list[Output] = []

    def take(event: object) -> None:
        if isinstance(event, MirrorBehind) and tree:
            remote.emit(_behind(sent, tree))
        elif not isinstance(event, Output):
            remote.emit(event)
        elif write:
            write(event.text, event.stderr)
        else:
            pieces.append(event)

    spec = jobs.specify(remote, "exec", title, plan._replace(tree=tree.hash if tree else ""))
    start = partial(jobs.run, remote, spec._replace(needs_gpu=plan.lock))
    return Executed(
        remote.host.name,
        plan.arguments,
        console.attend(remote, start, user, take),
        stdout="".join(piece.text for piece in pieces if not piece.stderr),
        stderr="".join(piece.text for piece in pieces if piece.stderr),
    )


def _behind(sent: Manifest, tree: Tree) -> Note:
    paths = [path for paths in difference(sent, tree.manifest) for path in paths]
    more = f" and {len(paths) - 1:,} more" if paths[1:] else ""
    cause = f"{paths[0]}{more} changed here" if paths else "other files were synced there since"
    text = f"the host's copy is out of date: {cause}; run `gpubench sync`"
    return Note(text, warning=True)
