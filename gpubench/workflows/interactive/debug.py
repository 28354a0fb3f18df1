"""`gpubench debug`."""

from collections.abc import Sequence
from functools import partial

from gpubench.contract.build import Revision
from gpubench.contract.debugging import DebugPlan
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Note
from gpubench.contract.journal import Output
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.interactive import console
from gpubench.workflows.interactive.console import User
from gpubench.workflows.interactive.execute import Executed, Write
from gpubench.workflows.kernels import building, planning, selection
from gpubench.workflows.kernels.building import KernelRequest


def debug(
    remote: Remote,
    request: KernelRequest,
    name: str,
    arguments: Sequence[str],
    write: Write,
    user: User,
) -> Executed:
    name = planning.target_name(name)
    request = request._replace(names=(name.partition("/")[0],), insight="debug")
    prepared = building.prepare(remote, request, request.dry_run)
    name, revision = _one_program(prepared.plan.revisions[0], name)
    result = Executed(remote.host.name, ("cuda-gdb", "--args", name, *arguments), None)
    if request.dry_run:
        return result
    prepared = prepared._replace(plan=prepared.plan._replace(goal="test", revisions=(revision,)))
    building.build_before_queueing(remote, prepared)
    plan = DebugPlan(prepared.plan, name, tuple(arguments), user.window())
    if not plan.window:
        remote.emit(Note("there is no terminal, so the debugger reads standard input"))

    def take(event: object) -> None:
        if isinstance(event, Output) and event.program:
            write(event.text, event.stderr)
        else:
            remote.emit(event)

    spec = jobs.specify(remote, "debug", f"debug {name}", plan, prepared.spec.trees)
    start = partial(building.run, remote, prepared, spec._replace(needs_gpu=True))
    return result._replace(status=console.attend(remote, start, user, take))


def _one_program(revision: Revision, name: str) -> tuple[str, Revision]:
    """A target stands for its only test, or without tests for its only bench."""
    (target,) = revision.targets
    if "/" not in name:
        if len(likely := target.tests or target.benches) != 1:
            raise BadInput(
                f"{name} has {'several programs' if likely else 'no test or bench'} to debug",
                evidence="\n".join(each.name for each in target.tests + target.benches),
                fix=f"name one, as in `gpubench debug {likely[0].name}`" if likely else "",
            )
        name = likely[0].name
    if not target.cmake or name in {each.name for each in target.tests + target.benches}:
        target = selection.only(target, name)
    return name, Revision(revision.tree, (target,), revision.library if target.has_scripts else ())
