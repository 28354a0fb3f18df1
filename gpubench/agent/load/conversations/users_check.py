"""Runs the function of `--check` in the host's Python, in a process of its own."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpubench.agent.jobs.streaming import Lines, stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.exits import describe_exit
from gpubench.contract.conversations import CheckFunction, Message
from gpubench.contract.errors import BadInput
from gpubench.contract.load import Workload

_PROGRAM = Path(__file__).with_name("check_program.py")
_TAIL = 2000


def run(
    job: Job, check: CheckFunction, timeout_s: float, cases: Sequence[tuple[list[Message], Message]]
) -> list[str]:
    """See `examiner.UsersCheck`. Without cases, it finds out whether the function can be called."""
    job.folder.bin.mkdir(parents=True, exist_ok=True)
    reasons: list[str] = []
    printed = ""

    def keep(text: str) -> None:
        nonlocal printed
        printed = (printed + text)[-_TAIL:]

    with tempfile.TemporaryDirectory(dir=job.folder.bin) as scratch:
        file, given = Path(scratch, Path(check.file).name), Path(scratch, "cases")
        file.write_text(check.source, encoding="utf-8")
        given.write_text(json.dumps(cases))
        command = [job.site.interpreter, str(_PROGRAM), file.name, check.function, given.name]
        reports = Lines(lambda line: reasons.append(json.loads(line)))
        end = stream(job, command, file.parent, job.env, keep, reports=reports, timeout_s=timeout_s)
    if end.cut_off or end.returncode or len(reasons) != len(cases):
        place = f"this one file is sent, and runs in {job.site.interpreter} on {job.site.name}"
        raise BadInput(
            f"the check cannot be used: it {end.cut_off or describe_exit(end.returncode)}",
            where=f"{check.file}:{check.function}",
            evidence=printed.strip(),
            fix=f"{place}; the run keeps the transcripts to try it on" if cases else place,
        )
    return reasons


def rehearse(job: Job, workload: Workload) -> None:
    """So that a check which cannot run costs no load, and no launch."""
    if workload.check:
        run(job, workload.check, workload.timeout_s, ())
