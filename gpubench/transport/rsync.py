"""Moves named files into a folder on the host. Run as a module, it is rsync's remote shell."""

import fcntl
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from gpubench.contract import codec
from gpubench.contract.errors import Error, HostError, problem_of
from gpubench.contract.frames import SILENCE_S
from gpubench.transport.channel import Channel
from gpubench.transport.choice import transport_for
from gpubench.transport.pipe import CONNECT_TIMEOUT_S, Endpoint
from gpubench.transport.ssh_config import SshConfig

# Only what macOS's rsync knows too. `--ignore-times`, because content has already decided.
_OPTIONS = (
    "--chmod=u+rwX",
    "--compress",
    "--copy-links",
    "--ignore-times",
    "--from0",
    "--files-from=-",
)
_STALL_S = 25
# A file that has vanished or cannot be read; the check on the host then names it.
_PARTIAL = (23, 24)
_CANNOT_WRITE = 11  # the receiver's own words do not always arrive


def send(endpoint: Endpoint, root: Path, paths: Sequence[str], folder: str) -> str:
    """Returns rsync's complaints, if it could not send every file."""
    shell = [sys.executable, "-PXutf8", "-m", __name__, json.dumps(codec.encode(endpoint)), folder]
    timeout = f"--timeout={_STALL_S + _slowness_s(endpoint)}"
    with tempfile.NamedTemporaryFile("w", dir="/tmp", prefix="gpubench-rsh-") as script:
        fcntl.flock(script, fcntl.LOCK_EX)  # see _leave_with_client
        script.write(f'exec {shlex.join(shell)} "$0" "$@"\n')
        script.flush()
        try:
            done = subprocess.run(
                ["rsync", *_OPTIONS, timeout, "-e", f"sh {script.name}", ".", "host:."],
                cwd=root,
                # With `./`, a name that starts with # or ; is not taken for a comment.
                input=b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths),
                capture_output=True,
            )
        except FileNotFoundError:
            raise HostError("rsync is not installed here", fix="install rsync") from None
    complaints = done.stderr.decode(errors="replace").strip()
    if done.returncode == 0 or done.returncode in _PARTIAL:
        return complaints
    if "rsync: not found" in complaints:
        raise HostError("the host has no rsync", where=endpoint.name, fix="install rsync there")
    if done.returncode == _CANNOT_WRITE or "No space left" in complaints:
        raise HostError(
            "rsync could not write on the host: there may be no space left",
            where=f"{endpoint.name}:{folder}",
            evidence=complaints,
            fix="free some space there, and run the command again",
        )
    raise HostError(
        f"rsync failed with status {done.returncode}",
        where=endpoint.name,
        evidence=complaints,
        fix="run the command again",
    )


def _slowness_s(endpoint: Endpoint) -> int:
    """What the user allows a login beyond the usual. rsync counts that wait as a stall."""
    if endpoint.transport != "fabric":  # the other is connected already
        return 0
    config = SshConfig(endpoint)
    return max(0, config.timeout_s * config.attempts - CONNECT_TIMEOUT_S)


def _leave_with_client(script: str) -> None:
    """The lock comes free when the client is killed, which rsync would not notice."""
    with open(script) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    Path(script).unlink(missing_ok=True)
    os._exit(1)


def _remote_shell(endpoint: Endpoint, folder: str, command: Sequence[str]) -> None:
    """Starts rsync's server inside `folder`, whose name thus never meets rsync's own quoting."""
    script = f"cd {shlex.quote(folder)} && exec {shlex.join(command)}"
    transport = transport_for(endpoint)
    channel = Channel(transport, endpoint.name, script)
    os.set_blocking(0, True)
    os.set_blocking(1, True)

    def upstream() -> None:
        while (data := os.read(0, 1 << 18)) and channel.write(data):
            pass
        channel.close_input()

    threading.Thread(target=upstream, daemon=True).start()
    channel.begin(max(SILENCE_S, transport.connect_s))
    while data := channel.read_some(2 * SILENCE_S):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    sys.stderr.write(channel.errors())


if __name__ == "__main__":
    _, _endpoint, _folder, _script, _host, *_command = sys.argv
    threading.Thread(target=_leave_with_client, args=[_script], daemon=True).start()
    try:
        _remote_shell(codec.decode(Endpoint, json.loads(_endpoint)), _folder, _command)
    except (Error, OSError) as error:
        problem = problem_of(error)
        sys.exit(f"{problem.what}\n{problem.evidence}".strip())
