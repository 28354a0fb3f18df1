"""The job behind `gpubench load`."""

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import measured, sent_before
from gpubench.agent.load.conversations import users_check
from gpubench.agent.load.driver import Driver
from gpubench.contract.errors import Failed
from gpubench.contract.load import TrialEnded
from gpubench.contract.load_plans import LoadPlan


def load(job: Job, plan: LoadPlan) -> None:
    users_check.rehearse(job, plan.workload)
    client = measured.approach(job, plan.server)
    ours = plan.server.ours
    observers = measured.observers_of(job, client, plan.server, plan.workload, job.folder.out)
    known = sent_before.note(client.url, plan.workload, plan.prompts)
    observers = observers._replace(sent_before=known)
    try:
        Driver(client, plan.workload, plan.prompts, job.emit, observers).measure()
    except Failed:
        if ours and (crash := measured.cause_of_death(job, ours)):
            raise crash from None
        raise
    if ours and (problem := measured.ending_of(ours)):  # its successor may have answered since
        raise problem.error()
    if ours:
        measured.warn_if_unpatched(job, ours)
    job.emit(TrialEnded())
