"""What the user's ssh configuration makes of a host. Only ssh itself reads all of it."""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from typing import Literal

from gpubench.contract.errors import BadInput, HostError
from gpubench.contract.frames import SILENCE_S
from gpubench.transport.pipe import CONNECT_TIMEOUT_S, Endpoint

_READING_S = 60  # a `Match exec` may bring up a VPN, or fetch a certificate

NewKey = Literal["yes", "ask", "accept-new"]


def ssh_command(endpoint: Endpoint, *options: str) -> list[str]:
    """ssh takes the first value that it is given, so `options` override the user's."""
    command = ["ssh"]
    command += ["-F", endpoint.ssh_config] if endpoint.ssh_config else []
    command += ["-p", str(endpoint.port)] if endpoint.port else []
    command += ["-i", endpoint.identity] if endpoint.identity else []
    return [*command, *options, *endpoint.options, "--", endpoint.ssh]


class SshConfig:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.options = _resolve(endpoint)  # each one's values, by its name in lower case

    def __getitem__(self, name: str) -> str:
        """Empty if it is not set, or if this ssh is too old to know it."""
        value = self.options.get(name, [""])[0]
        return "" if value == "none" else value

    @property
    def timeout_s(self) -> int:
        """For one attempt to connect. 0 is ssh's way to set no limit."""
        return int(self["connecttimeout"] or CONNECT_TIMEOUT_S)

    @property
    def attempts(self) -> int:
        return int(self["connectionattempts"] or 1)

    @property
    def login_s(self) -> float | None:
        """For a whole login with nobody at the keyboard. ssh itself would wait for ever."""
        return (self.timeout_s + 1) * self.attempts + SILENCE_S - 1 if self.timeout_s else None

    @property
    def is_quiet(self) -> bool:
        return self["loglevel"] in ("SILENT", "QUIET", "FATAL", "ERROR")

    @property
    def lets_keys_change(self) -> bool:
        return self["stricthostkeychecking"] in ("false", "no")

    def new_key(self, attended: bool) -> NewKey:
        """What becomes of an unknown host key. With none of these does a changed one pass."""
        if self.lets_keys_change or self["stricthostkeychecking"] == "accept-new":
            return "accept-new"
        return "ask" if attended and self["stricthostkeychecking"] == "ask" else "yes"

    @property
    def key_name(self) -> str:
        """Under which known_hosts lists it."""
        host, port = self["hostname"], self["port"]
        return self["hostkeyalias"] or (host if port == "22" else f"[{host}]:{port}")

    def proxy(self) -> list[str]:
        """The command that leads to the host, if there is one."""
        if self["proxycommand"]:
            shell = os.environ.get("SHELL") or "/bin/sh"
            return [shell, "-c", f"exec {self.expand(self['proxycommand'])}"]
        if not self["proxyjump"]:
            return []
        earlier, _, last = self["proxyjump"].rpartition(",")
        command = ["ssh", "-W", self.expand("[%h]:%p")]
        command += ["-F", self.endpoint.ssh_config] if self.endpoint.ssh_config else []
        command += ["-J", earlier] if earlier else []
        user, _, address = last.rpartition("@")  # a user's name may have an @ of its own
        host, port = re.findall(r"^\[?(.*?)\]?(?::(\d+))?$", address)[0]
        command += ["-l", user] if user else []
        command += ["-p", port] if port else []
        return [*command, "--", host]

    def expand(self, text: str) -> str:
        """The tokens that `ssh -G` leaves in commands and in the names of keys."""
        alias = self["host"] or self.endpoint.ssh.rpartition("@")[2]
        tokens = {
            "%": "%",
            "d": os.path.expanduser("~"),
            "h": self["hostname"],
            "k": self["hostkeyalias"] or alias,
            "n": alias,
            "p": self["port"],
            "r": self["user"],
            "u": os.environ.get("USER", ""),
        }
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def files(self, name: str) -> list[str]:
        """Those of an option such as IdentityFile that exist."""
        paths = (self.expand(os.path.expandvars(path)) for path in self.options.get(name, []))
        return list(filter(os.path.exists, map(os.path.expanduser, paths)))


def by_hand(endpoint: Endpoint) -> str:
    return shlex.join(word for word in ssh_command(endpoint) if word != "--")


def _resolve(endpoint: Endpoint) -> dict[str, list[str]]:
    try:
        done = subprocess.run(
            ssh_command(endpoint, "-GT"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_READING_S,
        )
    except FileNotFoundError:
        raise HostError("ssh is not installed here", fix="install OpenSSH's client") from None
    except subprocess.TimeoutExpired:
        raise HostError("ssh takes too long over its configuration", where=endpoint.name) from None
    if done.returncode:
        raise BadInput(
            "ssh rejects its configuration", where=endpoint.name, evidence=done.stderr.strip()
        )
    options = defaultdict(list)
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        options[name].append(value)
    return dict(options)
