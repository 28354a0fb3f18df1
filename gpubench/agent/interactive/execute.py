"""The job behind `gpubench exec` and `gpubench shell`."""

import os
import shutil
from contextlib import suppress

from gpubench.agent.gpus import choice, smi
from gpubench.agent.interactive import console
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree.mirror import Mirror
from gpubench.contract.errors import Error
from gpubench.contract.events import Note, unheard
from gpubench.contract.jobs import ExecPlan, Exited, MirrorBehind
from gpubench.contract.journal import Output
from gpubench.contract.site import VISIBLE_DEVICES


def execute(job: Job, plan: ExecPlan) -> None:
    with suppress(Error):  # what is wrong with the mirror's ledger is for a sync to say
        if plan.tree and plan.tree != Mirror(job.site, unheard).synced_tree():
            job.emit(MirrorBehind(plan.tree))
    command = plan.arguments or (job.env.get("SHELL") or "/bin/sh",)
    if status := _cannot_start(job, command[0]):
        job.emit(Exited(status))
    elif plan.lock:
        from gpubench.agent.interactive.card import holding_card

        with holding_card(job, plan.gpu) as variables:
            env = {**job.env, **variables}
            job.emit(Exited(console.run(job, command, job.site.mirror, env, plan.window)))
    else:
        env = {**job.env, **_permitted_cards(job, plan)}
        job.emit(Exited(console.run(job, command, job.site.mirror, env, plan.window, plan.stdin)))


def _cannot_start(job: Job, program: str) -> int:
    """Says why, and returns a shell's status for that. 0 if it can."""
    path = os.path.join(job.site.mirror, program) if "/" in program else program
    if shutil.which(path, path=job.env["PATH"]):
        return 0
    exists = "/" in program and os.path.exists(path)
    reason = "not executable" if exists else "command not found"
    hint = ": for shell syntax, use bash -c '…'" if " " in program and not exists else ""
    job.emit(Output(console.CONSOLE_OUTPUT, f"{program}: {reason}{hint}\n", stderr=True))
    return 126 if exists else 127


def _permitted_cards(job: Job, plan: ExecPlan) -> dict[str, str]:
    """A command runs even when the cards cannot be told, since it may be there to find out why."""
    if not plan.gpu.permitted:
        return {}
    try:
        cards = choice.permitted(smi.cards(job.env), plan.gpu.permitted, job.env, job.site.name)
    except Error as error:
        job.emit(Note(f"no GPU is visible to this command: {error.problem.what}", warning=True))
        cards = []
    return {VISIBLE_DEVICES: ",".join(card.device for card in cards)}
