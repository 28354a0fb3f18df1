"""The host's `dir`: the copy that people look at, and where a target's own `make` runs."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.tree.checkout import ADOPTED, Checkout
from gpubench.contract.events import Emit, Note
from gpubench.contract.manifest import tree_hash
from gpubench.contract.site import Site
from gpubench.contract.sync import Ledger
from gpubench.storage import locks, stored


class Mirror(Checkout):
    """Its ledger is kept twice: nothing else tells our files from equal ones of the host's."""

    def __init__(self, site: Site, emit: Emit) -> None:
        self._ledger, self._spare = site.state / "mirror.json", site.state / "mirror.spare.json"
        self.lock_file, self._emit = site.state / "mirror.lock", emit
        records = self._ledger, self._spare
        super().__init__(site.mirror, site.state, "mirror", records, own=not site.in_place)

    def lock(self, waiter: locks.Waiter, purpose: str) -> AbstractContextManager[None]:
        return locks.exclusively(self.lock_file, waiter, purpose)

    def synced_paths(self) -> set[str]:
        return set(self._load_ledger().written)

    def synced_tree(self) -> str:
        return tree_hash(self._load_ledger().written)

    def _load_ledger(self) -> Ledger:
        """One of a later format is an error: it cannot be read, and must not be replaced."""
        if ledger := _unless_damaged(self._ledger):
            return ledger
        if not (self._ledger.exists() or self._spare.exists()):
            return Ledger({}, {})
        spare = _unless_damaged(self._spare)
        if spare is None:
            text = (
                f"{self._ledger} is damaged, and is made anew. Files that an earlier sync may have"
                " written are kept aside, not deleted; any that cannot be recognised stay in dir"
            )
            self._emit(Note(text, warning=True))
        # The spare lacks what a sync that was cut short, or an earlier release, wrote since.
        recognised = dict.fromkeys(self._recognised(), ADOPTED)
        return Ledger({**recognised, **(spare.written if spare else {})}, {})

    def _save_ledger(self, ledger: Ledger) -> None:
        stored.save(self._ledger, ledger)
        if not ledger.writing:
            stored.save(self._spare, ledger, durable=True)

    def _records_are_whole(self) -> bool:
        return super()._records_are_whole() and (
            self._ledger.read_bytes() == self._spare.read_bytes()
            and _unless_damaged(self._ledger) is not None
        )


def against_site(site: Site) -> Site:
    """Its `dir` is the mirror in which another revision's `make` runs."""
    return site._replace(dir=str(site.state / "against"), in_place=False)


def _unless_damaged(path: Path) -> Optional[Ledger]:
    with suppress(stored.Damaged):
        return stored.load(path, Ledger)
    return None
