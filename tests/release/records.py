"""Tells whether a run that the release stored is still all there."""

import json
import math


def read(path):
    """The record in a `run.json`, as `show --json` has it under `run`."""
    record = json.loads(path.read_text())
    assert record.pop("format") == 1
    return record


def losses(stored, now, path="run"):
    """A line for each stored value that is missing or altered. Fields may have been added."""
    if isinstance(stored, dict) and isinstance(now, dict):
        parts = [(f"{path}.{key}", stored[key], now.get(key, "<missing>")) for key in stored]
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        parts = [(f"{path}[{at}]", item, now[at]) for at, item in enumerate(stored)]
    elif isinstance(stored, float) and isinstance(now, float) and _close(stored, now):
        return []
    else:
        return [] if stored == now else [f"{path} was {stored!r:.200}, and is {now!r:.200}"]
    return [line for place, before, after in parts for line in losses(before, after, place)]


def _close(stored, now):
    """A rate that is worked out in another order may differ in its last bits."""
    return abs(stored - now) <= 4 * math.ulp(stored)


def attachments(folder):
    """A run's logs, diffs and output files, by path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {str(path.relative_to(folder)): path.read_bytes() for path in files}
    return {name: data for name, data in found.items() if name not in ("run.json", "summary.json")}
