"""Remembers which prompts a server has been sent, since most do not report their cache's hits."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress

from gpubench.agent.network import ports
from gpubench.agent.servers.store.root import root
from gpubench.contract.load import Prompt, Workload

_KEPT = 500


def note(url: str, workload: Workload, lines: Sequence[Prompt]) -> bool:
    """Whether an earlier load began with the same prompt. A restart gives a server a new socket."""
    listener = ports.listener_at(url)
    generated = (workload.seed, workload.input_len, workload.shared_prefix, bool(workload.sessions))
    first = (lines[0].text, lines[0].messages) if lines else generated
    name = hashlib.sha256(json.dumps([listener or url, first]).encode()).hexdigest()[:32]
    marker = root() / ".sent" / name
    known = marker.exists()
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        for old in sorted(marker.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()
    return known
