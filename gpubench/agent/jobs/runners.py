"""The function that carries out each kind of job: `def runner(job, plan) -> None`."""

from gpubench.contract.jobs import JobKind

_KERNELS = "gpubench.agent.kernels.runner:run"

RUNNERS: dict[JobKind, str] = {
    "build": _KERNELS,
    "test": _KERNELS,
    "bench": _KERNELS,
    "profile": _KERNELS,
    "sass": "gpubench.agent.kernels.listing:run",
    "debug": "gpubench.agent.interactive.debugger:debug",
    "tune": "gpubench.agent.tuning.runner:tune",
    "exec": "gpubench.agent.interactive.execute:execute",
    "launch": "gpubench.agent.servers.launch.library:build",
    "load": "gpubench.agent.load.runner:load",
    "trace": "gpubench.agent.load.profiling:profile",
    "ab": "gpubench.agent.load.ab:ab",
}

# What the kernels' runner imports late, since a build does not need it.
FOR_RUNNING = ("gpubench.agent.kernels.schedule", "gpubench.agent.kernels.crash_sites")
