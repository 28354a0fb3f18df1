"""Carries out a request on one host: each goal first does the steps before it."""

from typing import Any

from gpubench.contract.errors import Problem
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.kernels import building
from gpubench.workflows.kernels.building import KernelRequest
from gpubench.workflows.kernels.resources import since_last_build


def carry_out(remote: Remote, request: KernelRequest) -> tuple[Any, Problem | None]:
    """Returns the result, whose type follows from the request, and what went wrong."""
    if request.dry_run:
        return building.preview(remote, request), None
    prepared = building.prepare(remote, request, at_once=request.goal == "build")
    if request.goal == "build":
        built = building.build(remote, prepared, named=bool(request.names))
        resources = since_last_build(
            remote, built.steps, built.archs, built.named, request.all_kernels
        )
        return built._replace(resources=resources), built.problem

    # Imported late, to keep them off the path of a build with nothing to do.
    from gpubench.results.comparison import regression, with_near_misses
    from gpubench.workflows.kernels import measure, profile

    if request.detach:
        return measure.detach(remote, prepared), None
    measured = measure.run(remote, prepared)
    problem = measured.run.problem
    if request.goal == "profile":
        return profile.profiled(measured), problem
    if request.against is not None:
        result = measure.against_result(measured)
        compared = with_near_misses(result.comparison, request.fail_slower)
        problem = problem or regression(compared, request.fail_slower)
        return result._replace(comparison=compared), problem
    return measured, problem
