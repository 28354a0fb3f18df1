"""OpenSSH, through a connection that later commands share."""

import fcntl
import os
import shlex
import signal
import socket
import stat
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from gpubench.contract.errors import HostError
from gpubench.contract.events import Emit
from gpubench.contract.frames import SILENCE_S
from gpubench.contract.manifest import key_of
from gpubench.transport import failures, keyboard, known_hosts
from gpubench.transport.pipe import Endpoint, Pipe, bootstrap
from gpubench.transport.process import ProcessPipe
from gpubench.transport.ssh_config import SshConfig, ssh_command
from gpubench.transport.transcript import WITH_FIRST_LINES, Transcript

# These override the user's configuration, which is written for logins. ssh rejects a name that it
# is too old to know, so each is given only if the configuration has it.
_OVERRIDES = {
    "ClearAllForwardings": "yes",
    "ForkAfterAuthentication": "no",
    "ForwardX11": "no",
    "PermitLocalCommand": "no",
    "RemoteCommand": "none",
    "RequestTTY": "no",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "120",  # their product also bounds the wait for a login that is held
    "SessionType": "default",
    "StdinNull": "no",
    "VisualHostKey": "no",
}
_PATIENCE_S = 3.5
_LONGEST_FOLDER = 60  # a socket's path may have 86 bytes on macOS


class OpenSsh:
    def __init__(self, endpoint: Endpoint) -> None:
        self._config = config = SshConfig(endpoint)
        self.connect_s: float = config.timeout_s
        # Named after all that ssh makes of the alias, so that editing it takes effect at once.
        self._own = _socket_folder() / key_of(sorted(config.options.items()))
        self._socket = self._own
        # The user's own connection has a second factor behind it, but perhaps a changed key too.
        if not (config.lets_keys_change or _answers(self._own)):
            self._borrow()
        self._logged_in = False

    def open(self, script: str, emit: Emit) -> Pipe:
        if not self.connected():
            self._socket = self._own
            with self._own.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    if not self.connected():
                        self._log_in(emit)
                except failures.LoginRefused:
                    if not self._borrow():
                        raise
        return ProcessPipe([*self.command(), shlex.join(bootstrap(script))], stall_s=SILENCE_S)

    def command(self, *options: str) -> list[str]:
        """An ssh that uses the connection, or makes its own if the host allows no more sessions."""
        return self._ssh(
            *options,
            "-oControlMaster=no",
            "-oBatchMode=yes",
            "-oLogLevel=ERROR",
            f"-oConnectTimeout={self._config.timeout_s}",
            f"-oStrictHostKeyChecking={self._config.new_key(attended=False)}",
        )

    def connected(self) -> bool:
        return _answers(self._socket)

    def patience_s(self) -> float | None:
        """ssh itself cannot tell a frozen connection from a slow start-up file."""
        if self._logged_in:
            return None
        with suppress(OSError, ValueError):
            return _PATIENCE_S + 2 * float(self._own.with_suffix(".start").read_text())
        return _PATIENCE_S

    def note_start(self, seconds: float) -> None:
        with suppress(OSError):
            self._own.with_suffix(".start").write_text(f"{seconds:.2f}")

    def reconnect(self) -> None:
        """Our old connection finishes what it carries, or times out. The user's is left alone."""
        if self._socket == self._own:
            subprocess.run(self._ssh("-O", "stop"), stdin=subprocess.DEVNULL, capture_output=True)
        self._socket = self._own

    def close(self) -> None:
        """The connection stays, for the next command."""

    def _borrow(self) -> bool:
        theirs = self._config["controlpath"]
        if found := bool(theirs) and _answers(Path(theirs)):
            self._socket = Path(theirs)
        return found

    def _ssh(self, *options: str) -> list[str]:
        known = self._config.options
        overrides = (f"-o{name}={to}" for name, to in _OVERRIDES.items() if name.lower() in known)
        control = f'-oControlPath="{_literal(str(self._socket))}"'
        return ssh_command(self._config.endpoint, *options, control, *overrides)

    def _log_in(self, emit: Emit) -> None:
        config, attended, log = self._config, keyboard.is_attended(), self._own.with_suffix(".log")
        self._own.unlink(missing_ok=True)
        log.unlink(missing_ok=True)
        # A file, since the master and its proxy keep it open for as long as they live.
        with log.open("a+b") as file:
            said = Transcript(file, emit, config.is_quiet)
            with said.shown():
                self._run(self._master(attended, log), attended, said)
            if (
                known_hosts.was_added(config, said.text())
                and config.new_key(attended) == "accept-new"
            ):
                emit(known_hosts.accepted(config, known_hosts.fingerprint(config)))
        self._logged_in = True

    def _master(self, attended: bool, log: Path) -> list[str]:
        config, proxy = self._config, self._config.proxy()
        options = ["-fN", "-oControlMaster=yes", "-oControlPersist=30m", "-oLogLevel=INFO"]
        options.append(f"-oStrictHostKeyChecking={config.new_key(attended)}")
        if "logverbose" in config.options:
            options.append(WITH_FIRST_LINES)
        if not attended:  # for an ssh that is too old for `askpass`
            options.append("-oNumberOfPasswordPrompts=1")
        if not (attended and proxy):  # a proxy's own questions would count against the limit
            options.append(f"-oConnectTimeout={config.timeout_s}")
        if proxy:  # ssh discards what a proxy says, when it is to stay in the background
            # Like the connection, the proxy must outlive the terminal.
            logged = ["sh", "-c", 'trap "" HUP; exec "$@" 2>>"$0"', str(log), *proxy]
            options.append(f"-oProxyCommand={_literal(shlex.join(logged))}")
        return self._ssh(*options)

    def _run(self, command: list[str], attended: bool, said: Transcript) -> None:
        ssh = subprocess.Popen(
            command,
            env=None if attended else keyboard.unattended_environment(),
            stdin=subprocess.DEVNULL,
            stdout=said.file,
            stderr=said.file,
            start_new_session=not attended,
        )
        limit = threading.Timer(self._config.login_s or 0, ssh.kill)
        if self._config.login_s and not attended:
            limit.start()
        try:
            ssh.wait()
        finally:
            limit.cancel()
            if ssh.returncode != 0 and not attended:  # its proxy would go on trying
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(ssh.pid, signal.SIGTERM)
        if ssh.returncode == -signal.SIGKILL and self._config.login_s:
            raise failures.login_held(self._config, said.text())
        if ssh.returncode:
            raise failures.told_by_ssh(self._config, said.text())


def _answers(path: Path) -> bool:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
    return False


def _literal(text: str) -> str:
    """For an option in which ssh expands tokens."""
    return text.replace("%", "%%")


def _socket_folder() -> Path:
    own = f"gpubench-{os.getuid()}"
    choices = [(os.environ.get("XDG_RUNTIME_DIR"), "gpubench"), (os.environ.get("TMPDIR"), own)]
    usable = (Path(base, name) for base, name in choices if base and os.access(base, os.W_OK))
    short = (path for path in usable if len(os.fsencode(path)) <= _LONGEST_FOLDER)
    folder = next(short, Path("/tmp", own)).absolute()
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise HostError(
            "the folder for ssh's shared connections is not private to you",
            where=str(folder),
            fix="remove it, or set XDG_RUNTIME_DIR to a folder of your own",
        )
    return folder
