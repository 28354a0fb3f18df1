"""How soon a host is left alone after a command dies, and an unreachable one is reported.

    .venv/bin/python -m benchmarks.clean_up

The job forks twice, starts its own session and ignores SIGTERM. The clock runs from the fault
until no worker, supervisor or agent is left. The baseline is the same job under plain ssh.
"""

import argparse
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.reporting import Target, conclude, print_machine, print_table
from tests.rig import stubborn
from tests.rig.project import TRANSPORTS, Project
from tests.rig.waiting import wait_until

ROUND_TRIP_S = 0.05
FROZEN, SILENT, DROPPING = "frozen link", "host never answers", "host drops packets"
LIMITS_S = dict.fromkeys(stubborn.FAULTS, 2) | {FROZEN: 30, SILENT: 15, DROPPING: 15}


@contextmanager
def fresh(transport: str) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder), transport) as project:
        if project.sshd:
            project.sshd.behind_link(ROUND_TRIP_S)
        yield project


def until_left_alone(project: Project, fault: Callable[[Project, subprocess.Popen], None]) -> float:
    client = stubborn.start(project)
    started = time.perf_counter()
    fault(project, client)
    wait_until(lambda: not stubborn.on_host(project), "the job to end")
    seconds = time.perf_counter() - started
    project.finish(client, expect=None)
    return seconds


def until_reported(project: Project) -> float:
    started = time.perf_counter()
    project.run("sync", expect=3)
    return time.perf_counter() - started


@contextmanager
def dropping_port() -> Iterator[int]:
    """Linux drops the SYNs for a listener whose queue is full, as a firewall would."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, ExitStack() as queue:
        with suppress(TimeoutError):
            while True:
                queue.enter_context(socket.create_connection(server.getsockname(), timeout=0.2))
        yield server.getsockname()[1]


def measure(transport: str, rounds: int) -> dict[str, float]:
    with fresh(transport) as project:
        seconds = {
            name: max(until_left_alone(project, fault) for _ in range(rounds))
            for name, fault in stubborn.FAULTS.items()
        }
        if project.sshd:
            seconds[FROZEN] = until_left_alone(project, lambda *_: project.sshd.link.freeze())
    if transport != "local":
        with fresh(transport) as project, dropping_port() as port:
            project.sshd.link.freeze()
            seconds[SILENT] = until_reported(project)
            project.hosts(port=port)
            seconds[DROPPING] = until_reported(project)
    return seconds


def left_by_plain_ssh(after_s: float) -> int:
    with fresh("openssh") as project:
        program = project.write("stubborn", stubborn.PROGRAM)
        command = project.sshd.ssh("box", f"STARTED=started {program}")
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as ssh:
            wait_until((project.home / "started").exists, "the job to start")
            ssh.kill()
        time.sleep(after_s)
        return len(stubborn.workers(project))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5, help="of each quick fault")
    rounds = parser.parse_args().rounds
    print_machine()

    results = [measure(transport, rounds) for transport in TRANSPORTS]
    print_table(
        ("Slowest, s", *TRANSPORTS),
        [(name, *(f"{r[name]:.2f}" if name in r else "" for r in results)) for name in LIMITS_S],
    )
    print(f"\nPlain ssh, 5 s after it is killed: {left_by_plain_ssh(5)} of 2 workers still run")
    worst = {name: max(result.get(name, 0) for result in results) for name in LIMITS_S}
    conclude([Target(name, worst[name], limit, " s") for name, limit in LIMITS_S.items()])


if __name__ == "__main__":
    main()
