"""Gets ready for a sync and a job, while the laptop is still planning them."""

from gpubench.agent import entry_points
from gpubench.agent.schedulers import direct

SUPERVISE = "gpubench.agent.jobs.supervisor:supervise"
RUN_KERNELS = "gpubench.agent.kernels.runner:run"

# What the kernels' runner imports late, since a build does not need it.
_FOR_RUNNING = ("gpubench.agent.kernels.schedule", "gpubench.agent.kernels.crash_sites")


def expect_job() -> None:
    """Call it before any thread is started."""
    direct.put_on_standby(SUPERVISE, RUN_KERNELS, *_FOR_RUNNING)
    for handler in ("tree.sync:receive", "jobs.control:run"):
        entry_points.handler(handler)
