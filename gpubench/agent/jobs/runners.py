"""The function that carries out each kind of job: `def runner(job, plan) -> None`."""

from gpubench.agent.jobs.standby import RUN_KERNELS
from gpubench.contract.jobs import JobKind

RUNNERS: dict[JobKind, str] = {
    "build": RUN_KERNELS,
    "test": RUN_KERNELS,
    "bench": RUN_KERNELS,
    "profile": RUN_KERNELS,
    "sass": "gpubench.agent.kernels.listing:run",
    "debug": "gpubench.agent.interactive.debugger:debug",
    "tune": "gpubench.agent.tuning.runner:tune",
    "exec": "gpubench.agent.interactive.execute:execute",
    "launch": "gpubench.agent.servers.launch.library:build",
    "load": "gpubench.agent.load.runner:load",
    "trace": "gpubench.agent.load.traces.runner:profile",
    "ab": "gpubench.agent.load.ab.runner:ab",
}
