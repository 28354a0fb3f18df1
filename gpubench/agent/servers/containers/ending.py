"""Ends a launch's containers, with time for their requests, and removes them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable, Optional

from gpubench.agent.process import running, termination
from gpubench.agent.process.process_tree import is_alive
from gpubench.agent.servers.containers import network
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.contract.errors import HostError
from gpubench.contract.processes import ProcessId

_LAST_WORDS_S = 15.0  # for its client or keeper to finish the log


def any_running(launch: Path) -> bool:
    """One whose engine does not answer may be."""
    try:
        return any(container.is_running() for container in ServerContainer.of(launch))
    except HostError:
        return True


def is_kept(launch: Path) -> bool:
    """Whether a keeper has yet to tell how a container ended."""
    records = (container.record for container in ServerContainer.of(launch))
    keepers = (each.keeper for each in records if each.keeper_tells_status)
    return any(map(is_alive, filter(None, keepers)))


def drain(launch: Path, port: Optional[int], left_s: Callable[[], float]) -> bool:
    """Ends and removes them, first the one that has the port. Returns whether time ran out.

    What fails here is left for `remove` to try again, and to tell.
    """
    containers, overran = ServerContainer.of(launch), False
    front = network.holder(containers, port)
    # A `start` comes before the `create` of the same container, which removes it with its log.
    for container in sorted(containers, key=lambda each: (each is not front, not each.record.name)):
        with suppress(HostError):
            if container.record.name or container.identify():
                overran |= _end(container, port, left_s)
            container.remove()
    return overran


def remove(launch: Path) -> None:
    for container in ServerContainer.of(launch):
        try:
            container.remove()
        except HostError as error:
            raise HostError(
                f"the container {container.name} may be left: {error}",
                where=str(container.path),
                evidence=error.problem.evidence,
                fix="run `gpubench stop` again, or remove the container and then that file",
            ) from None


def _end(container: ServerContainer, port: Optional[int], left_s: Callable[[], float]) -> bool:
    """A restart policy may bring it back meanwhile, and that new life gets no grace."""
    record, overran = container.record, False
    lives = partial(is_alive, record.main) if record.main else container.is_running
    if lives() and (servers := _wrapped_servers(container, port)):
        _wait(goes_on_serving := _signal(container, servers), left_s)
        overran = goes_on_serving()
    if not overran and lives():
        with suppress(HostError):  # it may end at this moment, as its server has
            if goes_on := _ask_to_end(container, lives):
                _wait(goes_on, left_s)
                overran = goes_on()
    if container.is_running():
        container.halt(record.id)
    deadline = time.monotonic() + _LAST_WORDS_S
    # One compose is the client of all its containers.
    writers = list(filter(None, [record.keeper, None if record.started else record.caller]))
    _wait(lambda: any(map(is_alive, writers)), lambda: deadline - time.monotonic())
    return overran


def _ask_to_end(
    container: ServerContainer, lives: Callable[[], bool]
) -> Optional[Callable[[], bool]]:
    """Returns a test of whether it is still finishing; None if nothing in it would.

    A container's first process ignores a signal that it has no handler for, as a shell around a
    server does. Then the signal goes to the topmost processes that have one.
    """
    record, inside = container.record, container.processes()
    number = record.stop_signal
    handlers = _topmost(inside, lambda pid: _catches(pid, number))
    if not inside or inside[0] in handlers:
        container.ask("kill", "--signal", str(number), record.id)
        return lives
    return _signal(container, handlers) if handlers else None


def _wrapped_servers(container: ServerContainer, port: Optional[int]) -> list[ProcessId]:
    """They go first: a script that catches the signal and exits would take them with it."""
    inside, pids = container.processes(), network.listening_in(container, port)
    found = _topmost(
        inside, lambda pid: pid in pids and _catches(pid, container.record.stop_signal)
    )
    return [] if found == inside[:1] else found


def _signal(container: ServerContainer, processes: Sequence[ProcessId]) -> Callable[[], bool]:
    """Returns a test of whether one of them still runs."""
    record = container.record
    for process in processes:
        if not termination.send(process, record.stop_signal):
            kill = f"kill -{record.stop_signal} {_status(process.pid, 'NSpid')}"
            container.ask("exec", "--user", "0", record.id, "sh", "-c", kill)
    return lambda: any(map(is_alive, processes))


def _catches(pid: int, number: int) -> bool:
    return bool(int(_status(pid, "SigCgt"), 16) >> number - 1 & 1)


def _topmost(processes: Sequence[ProcessId], wanted: Callable[[int], object]) -> list[ProcessId]:
    """`processes` has parents before their children."""
    found: list[ProcessId] = []
    covered: set[int] = set()
    for process in processes:
        if process.parent in covered:
            covered.add(process.pid)
        elif wanted(process.pid):
            covered.add(process.pid)
            found.append(process)
    return found


def _status(pid: int, field: str) -> str:
    lines = running.read(pid, "status").splitlines()
    return next((line.split()[-1] for line in lines if line.startswith(f"{field}:")), "0")


def _wait(goes_on: Callable[[], bool], left_s: Callable[[], float]) -> None:
    while left_s() > 0 and goes_on():
        time.sleep(0.1)
