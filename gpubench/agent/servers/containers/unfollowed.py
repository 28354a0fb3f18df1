"""Notes of what a launch has started in a container that gpubench cannot end."""

from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.process import process_tree
from gpubench.contract.processes import ProcessId
from gpubench.storage import stored


class _Unfollowed(NamedTuple):
    text: str
    finder: Optional[ProcessId] = None


def note(launch: Path, deed: str, fix: str, finder: Optional[ProcessId] = None) -> Path:
    """It holds until its file is removed, but not while a `finder` looks for the container."""
    path = launch / "unfollowed" / f"{stored.unique_name()}.json"
    text = f"it {deed}, so gpubench can neither follow nor stop what runs there: {fix}"
    stored.save(path, _Unfollowed(text, finder))
    return path


def warning(launch: Path) -> str:
    """Empty if everything that it was seen to start is followed."""
    notes = (stored.load_cached(path, _Unfollowed) for path in launch.glob("unfollowed/*.json"))
    due = (n.text for n in notes if n and not (n.finder and process_tree.is_alive(n.finder)))
    return "; ".join(sorted(set(due)))
