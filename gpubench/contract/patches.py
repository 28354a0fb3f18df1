"""Changes to a host's files, pushed there or held for one launch, and the requests for them."""

from typing import Literal, NamedTuple

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.codec import event
from gpubench.contract.site import Site

# `altered`: the file has been written since the push, perhaps by a reinstall.
# A recipe's patch may be `not imported` so far, or `bypassed` by a Python that the server started.
PatchState = Literal["in place", "altered", "gone", "not imported", "bypassed"]


class Patch(NamedTuple):
    """A stored format, here and in runs: fields with defaults may be added."""

    path: str  # absolute, with links resolved
    original: str  # SHA-256 of the file before the first push
    patched: str  # and after the last
    pushed: float  # seconds since 1970; 0 for a recipe's
    diff: str = ""  # from the original
    state: PatchState = "in place"
    source: str = ""  # for one of a recipe's `patches`, its diff in the project
    held_for: str = ""  # and the server, or the variant, that alone has it


@event
class Patched(NamedTuple):
    patches: tuple[Patch, ...]


LARGEST_BYTES = 64 << 20  # each run reads every patched file


class Push(NamedTuple):
    site: Site
    target: str  # a path, or `package:path`
    content: bytes
    bases: tuple[str, ...]  # SHA-256 of each content that the user has seen there
    dry_run: bool = False


class Undo(NamedTuple):
    site: Site
    target: str
    forget: bool = False  # drop the record, and leave the file as it is
    dry_run: bool = False


class Change(NamedTuple):
    path: str
    action: Literal["pushed", "unchanged", "reverted", "forgotten"]
    diff: str = ""
    original: str = ""  # where the host keeps it


class EditedFile(NamedTuple):
    path: str  # on the host
    name: str  # in the diff
    pulled: str  # SHA-256 of what was edited; empty for a new file
    content: bytes


MAKE_DIFF = Call("hostfiles.edits:diff", tuple[EditedFile, ...], str)
PUSH = Call("hostfiles.push:push", Push, Change)
UNDO_PUSH = Call("hostfiles.push:undo", Undo, Change)
LIST_PATCHES = Call("hostfiles.push:listing", NOTHING, tuple[Patch, ...])
