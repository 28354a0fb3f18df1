"""The host keys that ssh knows."""

import os
import re
import subprocess
from typing import NamedTuple

from gpubench.contract.events import Note
from gpubench.transport.ssh_config import SshConfig


class KnownKey(NamedTuple):
    marker: str  # such as @revoked
    kind: str
    base64: str


def files(config: SshConfig, option: str) -> list[str]:
    """`ssh -G` prints them on one line, without quotes."""
    return [os.path.expanduser(path) for path in re.split(r" (?=[/~])", config[option]) if path]


def lookup(config: SshConfig) -> list[KnownKey]:
    """By ssh-keygen, which knows hashed names, wildcards and markers."""
    found: list[KnownKey] = []
    paths = files(config, "userknownhostsfile") + files(config, "globalknownhostsfile")
    for path in filter(os.path.isfile, paths):
        command = ["ssh-keygen", "-F", config.key_name, "-f", path]
        listing = subprocess.run(command, capture_output=True, errors="replace").stdout
        found += map(
            KnownKey._make, re.findall(r"(?m)^(?:(@\S+) +)?[^#\s]+\s+(\S+)\s+(\S+)", listing)
        )
    return found


def fingerprint(config: SshConfig) -> str:
    """Empty if the key was not kept, as under `UserKnownHostsFile /dev/null`."""
    import base64
    import hashlib

    for key in (key for key in lookup(config) if not key.marker):
        digest = base64.b64encode(hashlib.sha256(base64.b64decode(key.base64)).digest())
        return f"{key.kind} SHA256:{digest.decode().rstrip('=')}"
    return ""


def was_added(config: SshConfig, log: str) -> bool:
    """A jump host's ssh writes to the same log."""
    return bool(re.search(f"(?i)Permanently added '{re.escape(config.key_name)}[',]", log))


def accepted(config: SshConfig, key: str) -> Note:
    setting = "no" if config.lets_keys_change else "accept-new"
    text = f"accepted a new host key for {config.key_name}, under StrictHostKeyChecking {setting}"
    return Note(f"{text}: {key}" if key else text, warning=True)
