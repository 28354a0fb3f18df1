"""What gpubench holds on a disk, and what `clean` frees of it."""

from typing import NamedTuple

from gpubench.contract.calls import Call
from gpubench.contract.site import Site
from gpubench.contract.sync import Kept


class Holding(NamedTuple):
    kind: str
    path: str
    held_bytes: int  # before any cleaning, but for the kept files, which that adds to
    freed_bytes: int = 0  # in a dry run, an estimate
    advice: str = ""  # for what only the user can free


class CleanRequest(NamedTuple):
    site: Site
    dry_run: bool


class CleanReply(NamedTuple):
    holdings: tuple[Holding, ...] = ()
    kept: tuple[Kept, ...] = ()  # what programs had written in the workspaces that went


CLEAN = Call("disk:clean", CleanRequest, CleanReply)
