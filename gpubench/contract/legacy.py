"""The one reader of records from before a field existed. Nothing else may know their wording.

Each function takes a record's JSON object and returns it as it would be written today.
"""

from typing import Any

_Record = dict[str, Any]

# Format 1 of job.json names a function of that release's agent.
_KERNELS = "gpubench.agent.kernels.runner:run"
_KINDS = {
    "gpubench.agent.jobs.execute:execute": "exec",
    "gpubench.agent.servers.library:build": "launch",
    "gpubench.agent.load.runner:load": "load",
    "gpubench.agent.load.profiling:profile": "trace",
    "gpubench.agent.load.ab:ab": "ab",
}
# Without `caveats`, how a warning begins is all that tells them.
_CAVEATS = {
    "not corrected": "not-corrected",
    "only an upper bound": "upper-bound",
    "corrected": "corrected",
}


def with_kind(job: _Record) -> _Record:
    if "kind" in job:
        return job
    runner = job["runner"]
    return {**job, "kind": job["plan"]["goal"] if runner == _KERNELS else _KINDS[runner]}


def with_caveats(record: _Record) -> _Record:
    """Also for the reports of a program that was written before there were codes."""
    if "caveats" in record:
        return record
    if not (warnings := record.get("warnings")):
        return {**record, "caveats": []}
    found = [code for start, code in _CAVEATS.items() if any(w.startswith(start) for w in warnings)]
    return {**record, "caveats": found}
