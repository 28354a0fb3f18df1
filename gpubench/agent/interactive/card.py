"""The card of a session in which the user decides what runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpubench.agent.gpus import choice, lease, service, smi
from gpubench.agent.gpus.watch import Watch
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.launcher import Launcher
from gpubench.agent.kernels.tools import Tool
from gpubench.contract.errors import HostError
from gpubench.contract.gpus import GpuPolicy
from gpubench.contract.kernels import KernelPlan


@contextmanager
def holding_card(job: Job, policy: GpuPolicy) -> Iterator[dict[str, str]]:
    """Takes one as a test would, with the same guards. Yields the variables that name it."""
    survey, host = smi.survey(job.env), job.site.name
    cards = choice.permitted(survey.gpus, policy.permitted, job.env, host) if survey.gpus else []
    if not cards:
        raise HostError("there is no GPU to lock", where=host, fix="see `gpubench doctor`")
    service.watch(job)
    held = lease.acquire(job, policy, choice.usable(cards, host))
    launcher = Launcher(job, KernelPlan("test", ()), held, survey.driver, Tool())
    with Watch(job, held):
        yield launcher.variables()
