"""Runs more of the agent inside an allocation, where its processes and its loopback are."""

import json
import os
from pathlib import Path
from typing import Callable, TypeVar

from gpubench.agent import entry_points
from gpubench.agent.environment import ALLOCATION
from gpubench.agent.process import commands
from gpubench.agent.process.helpers import agent_command
from gpubench.agent.slurm import client
from gpubench.agent.slurm.batch_job import BatchJob
from gpubench.contract import codec
from gpubench.contract.errors import HostError

Reply = TypeVar("Reply")

_ANSWER_S = 45  # telling a hung engine from a busy one takes 30


def command(job: BatchJob, entry: str, *arguments: str) -> list[str]:
    """Like `agent_command`. Standard input and output pass through, byte for byte."""
    return agent_command(f"{__name__}:_become_srun", str(job.folder), entry, *arguments)


def ask(job: BatchJob, question: Callable[[str], Reply], kind: type[Reply], about: Path) -> Reply:
    """Calls `question` with that path, on the job's node."""
    words = command(job, f"{__name__}:_answer", entry_points.name_of(question), str(about))
    try:
        done = commands.run(words, timeout_s=_ANSWER_S)
    except TimeoutError:
        raise HostError(f"its node gave no answer in {_ANSWER_S} s") from None
    try:
        return codec.decode(kind, json.loads(done.stdout.strip().rpartition("\n")[2]))
    except ValueError:
        said = done.stderr.strip().rpartition("\n")[2]
        raise HostError(f"its node cannot be asked: {said}") from None


def _answer(question: str, folder: str) -> None:
    print(json.dumps(codec.encode(entry_points.named(question)(folder))))


def _become_srun(folder: str, entry: str, *arguments: str) -> None:
    """A process of its own, since whoever starts it may not have the environment for srun."""
    job = BatchJob(Path(folder))
    site = job.submission().site
    srun = client.program(site, "srun")
    place = (f"--jobid={job.id}", "--overlap", "--nodes=1", "--ntasks=1", f"--chdir={folder}")
    manner = ("--job-name=gpubench", "--export=ALL", "--mpi=none", "--unbuffered", "--quiet")
    words = [srun, *place, *manner, *agent_command(entry, *arguments)]
    os.execve(srun, words, {**client.variables(site), ALLOCATION: folder})
