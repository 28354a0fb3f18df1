"""A user's project in a temporary folder, driven through the real command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.rig.executables import write_script
from tests.rig.nvidia_smi import Smi
from tests.rig.sshd import Sshd, host_path
from tests.rig.tools import CHECKOUT
from tests.rig.waiting import wait_until

__all__ = ["TRANSPORTS", "Project", "wait_until"]

TRANSPORTS = ("local", "openssh", "fabric")
_PF_EXITING = 4  # among the flags in /proc/PID/stat


class Project:
    """A laptop and its host `box`, which share nothing with the machine's user or other tests.

    root   the project on the laptop       dir    its mirror on the host
    env    the laptop's environment        home   the host's home folder
    sshd   None when local                 bin    first on the host's PATH, for stubs
    smi    the host's GPUs, at first none  client_bin   first on the laptop's PATH
    """

    def __init__(self, folder, transport="local"):
        self.folder = folder
        self.transport = transport
        self.root = folder / "project"
        self.client_bin = folder / "laptop/bin"
        self.bin = folder / "box/bin"
        self.sshd = None if transport == "local" else Sshd(folder / "box")
        self.home = self.sshd.home if self.sshd else folder / "laptop/home"
        self.dir = self.home / "mirror"
        self.locks = folder / "box/locks"
        self.smi = Smi(self.bin)
        for path in (self.root, self.client_bin, folder / "laptop/home"):
            path.mkdir(parents=True)
        self._runtime = Path(tempfile.mkdtemp(prefix="gb", dir="/tmp"))  # sockets need short paths
        self._started = []
        self.wrapper = []  # a command through which each gpubench is started
        self.env = {
            "HOME": str(folder / "laptop/home"),
            "PATH": f"{self.client_bin}:{host_path(self.bin)}",
            "XDG_CACHE_HOME": str(folder / "laptop/home/.cache"),
            "XDG_RUNTIME_DIR": str(self._runtime),
            "GPUBENCH_LOCK_DIR": str(self.locks),
            "LANG": "C.UTF-8",
            "COLUMNS": "200",
        }
        if self.sshd:
            self.env["PATH"] = f"{self.client_bin}:{host_path(folder / 'laptop/tools')}"
        self.hosts()

    def write(self, path, text=""):
        """Writes a file of the project. Text is dedented, and executable if it starts with `#!`."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, bytes):
            file.write_bytes(text)
            return file
        text = textwrap.dedent(text).removeprefix("\n")
        file.write_text(text)
        if text.startswith("#!"):
            file.chmod(0o755)
        return file

    def stub(self, name, body):
        """Puts a script first on the host's PATH."""
        return write_script(self.bin / name, textwrap.dedent(body).removeprefix("\n"))

    def host(self, **keys):
        """The entry of `box` with these keys changed; None removes one, and `env` is merged."""
        entry = {"dir": str(self.dir), "require_gpu": False}
        if self.sshd:
            entry |= {
                "ssh": "box",
                "ssh_config": str(self.sshd.config),
                "transport": self.transport,
            }
        entry |= keys | {"env": {"GPUBENCH_LOCK_DIR": str(self.locks), **keys.get("env", {})}}
        return {key: value for key, value in entry.items() if value is not None}

    def hosts(self, top=None, **keys):
        """Writes hosts.yaml anew, with `keys` for the host `box` and `top` for the file itself."""
        document = {"default": "box", "hosts": {"box": self.host(**keys)}, **(top or {})}
        self.write("hosts.yaml", yaml.safe_dump(document, sort_keys=False))

    def start(self, *arguments, env=None, cwd=None, **options):
        """Starts gpubench in its own process group, as a shell does. `options` are Popen's."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*self.wrapper, sys.executable, "-m", "gpubench", *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            start_new_session=True,
            **{"text": True, **pipes, **options},
        )
        self._started.append(process)
        return process

    def finish(self, process, expect=0, timeout_s=600, input=None):
        """Waits for a started command. `expect` is its status, several, or None for any.

        The result has `returncode`, `stdout`, `stderr`, and the two together as `output`.
        """
        __tracebackhide__ = True
        stdout, stderr = process.communicate(input, timeout=timeout_s)
        result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        result.output = (stdout or "") + (stderr or "")
        allowed = [expect] if isinstance(expect, int) else expect
        if allowed is not None and result.returncode not in allowed:
            fault = f"exited with {result.returncode}, not {expect}"
        elif _has_own_traceback(result.output):
            fault = "printed a traceback"
        else:
            return result
        command = " ".join(process.args[2:])
        pytest.fail(f"`{command}` {fault}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")

    def run(self, *arguments, expect=0, env=None, cwd=None, input=None):
        __tracebackhide__ = True
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        process = self.start(*arguments, env=env, cwd=cwd, stdin=stdin)
        return self.finish(process, expect, input=input)

    def json(self, command, *arguments, **options):
        """Runs with --json, and returns the one document on stdout."""
        __tracebackhide__ = True
        return json.loads(self.run(command, "--json", *arguments, **options).stdout)

    def processes(self):
        """The command line, by pid, of all that works in this test's folders, ssh aside."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                words = (
                    (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
                )
                inside = (entry / "cwd").readlink().is_relative_to(self.folder)
                if inside and int(entry.name) != os.getpid() and not words.startswith("ssh"):
                    # One that has exited lets go of its locks a moment before it becomes a zombie.
                    flags = int((entry / "stat").read_bytes().rpartition(b")")[2].split()[6])
                    if not flags & _PF_EXITING:
                        found[int(entry.name)] = words.strip()
        return found

    def disconnect(self):
        """Ends the shared ssh connections, so that the next command logs in again."""
        for path in self._runtime.glob("*/*"):
            if path.is_socket():
                command = ["ssh", "-F", "/dev/null", "-S", path, "-O", "exit", "box"]
                subprocess.run(command, capture_output=True, timeout=30)

    def close(self):
        for process in self._started:
            with process:
                process.kill()
        self.disconnect()
        if self.sshd:
            self.sshd.close()
        for pid in self.processes():  # servers and detached jobs are meant to outlive a command
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        shutil.rmtree(self._runtime, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _has_own_traceback(output):
    """A user's script or a server may print a traceback; gpubench and its libraries may not."""
    _, found, frames = output.partition("Traceback (most recent call last)")
    ours = (f"{CHECKOUT}/gpubench/", "gpubench/agent/", "/paramiko/", "/fabric/")
    return bool(found) and any(place in frames for place in ours)
