"""What `build` has left on the host, for the commands that take it by name."""

from collections.abc import Sequence

from gpubench.contract.errors import Failed
from gpubench.contract.events import Note
from gpubench.contract.outputs import LIST_OUTPUTS, BuildOutput, OutputsLeft, named
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.tree import sync


def built(remote: Remote, names: Sequence[str] = ()) -> list[BuildOutput]:
    """All of them without `names`."""
    left = remote.call(LIST_OUTPUTS, remote.site)
    missing = [name for name in names if not named(left.outputs, name)]
    if missing or not left.outputs:
        raise Failed(
            f"{missing[0]} is not among what is built" if left.outputs else "nothing is built",
            where=remote.host.name,
            evidence="\n".join(output.name for output in left.outputs),
            fix="run `gpubench build`: an output is removed once its sources have changed",
        )
    warn_if_behind(remote, left)
    chosen = (output for name in names for output in named(left.outputs, name))
    return list(dict.fromkeys(chosen) or left.outputs)


def warn_if_behind(remote: Remote, left: OutputsLeft) -> None:
    if sync.has_changed(remote, left.tree):
        text = "the project has changed since this was built; `gpubench build` builds it anew"
        remote.emit(Note(text, warning=True))
