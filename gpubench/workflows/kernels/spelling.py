"""Notices a `-D` with a typing error, which would otherwise pass for a change without effect."""

import os
import re
from collections.abc import Collection

from gpubench.contract.events import Emit, Note
from gpubench.workflows.tree.scan import Tree

_LARGEST_SOURCE = 1 << 20


def warn_of_unknown_macros(tree: Tree, names: Collection[str], emit: Emit) -> None:
    """Only a warning, since a library's header may read a macro too."""
    # After an underscore too: a script reads it as GPUBENCH_PARAM_NAME.
    unseen = {name: re.compile(rb"(?<![A-Za-z0-9])%s\b" % os.fsencode(name)) for name in names}
    for path in sorted(tree.manifest, key=lambda path: not path.startswith("kernels/")):
        if not unseen:
            return
        with (tree.root / path).open("rb") as file:
            text = file.read(_LARGEST_SOURCE)
        unseen = {name: word for name, word in unseen.items() if not word.search(text)}
    for name in unseen:
        emit(Note(f"no file of the project mentions {name}: is -D spelt right?", warning=True))
