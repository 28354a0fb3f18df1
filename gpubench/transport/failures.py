"""Why a connection failed, in the same words for both SSH transports."""

import subprocess

from gpubench.contract.errors import HostError
from gpubench.transport import keyboard
from gpubench.transport.pipe import Endpoint
from gpubench.transport.ssh_config import SshConfig, by_hand

_FINGERPRINT = "`ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the host's console"


def unknown_key(endpoint: Endpoint, evidence: str) -> HostError:
    fix = f"run `{by_hand(endpoint)}` once, and accept the key if it matches {_FINGERPRINT}"
    return HostError("the host key is unknown", where=endpoint.name, evidence=evidence, fix=fix)


def changed_key(endpoint: Endpoint, evidence: str) -> HostError:
    fix = (
        f"compare the new key with {_FINGERPRINT}; if it matches, "
        f"`{by_hand(endpoint)}` prints the `ssh-keygen -R` command that removes the old one"
    )
    return HostError("the host key has changed", where=endpoint.name, evidence=evidence, fix=fix)


def revoked_key(endpoint: Endpoint, evidence: str) -> HostError:
    fix = "ask whoever runs the host for its new key"
    return HostError("the host key is revoked", where=endpoint.name, evidence=evidence, fix=fix)


class LoginRefused(HostError):
    """The host is the right one, and wants something that we do not have."""


def login_refused(config: SshConfig, evidence: str, asked: bool = False) -> LoginRefused:
    """`asked`: it put a question, which nobody was there to answer."""
    endpoint = config.endpoint
    fix = (
        "load the key into your ssh agent or name it as `identity`; for a password, `password_env`"
    )
    if asked and endpoint.transport == "openssh":
        fix = (
            "run `gpubench doctor` in a terminal and answer there: later commands share that "
            "login. With nobody at the keyboard, give it the right key, or set `password_env`"
        )
    elif asked:
        fix = "run the command in a terminal; with `transport: openssh`, later ones share its login"
        fix += "" if endpoint.password_env else ". For a password, set `password_env`"
    elif endpoint.password_env:
        fix = f"check the password in ${endpoint.password_env}"
    elif locked := next(filter(_has_passphrase, config.files("identityfile")), None):
        fix = f"{locked} has a passphrase: load it into your ssh agent, with `ssh-add`"
    return LoginRefused("the login was refused", where=endpoint.name, evidence=evidence, fix=fix)


def login_held(config: SshConfig, evidence: str) -> HostError:
    return HostError(
        f"the login did not finish in {config.login_s:g} s",
        where=config.endpoint.name,
        evidence=evidence,
        fix="do what the host asks, if anything, and run the command again; "
        "a terminal, or a longer ConnectTimeout in your ssh config, gives more time",
    )


def unreachable(config: SshConfig, evidence: str) -> HostError:
    fix = f"see whether `{by_hand(config.endpoint)}` connects; "
    if "timed out" in evidence and not config["connecttimeout"]:
        fix += f"if it needs over {config.timeout_s} s, set ConnectTimeout in your ssh config"
    else:
        fix += "an alias needs a Host entry in your ssh config"
    where = config.endpoint.name
    return HostError("the host is unreachable", where=where, evidence=evidence, fix=fix)


def told_by_ssh(config: SshConfig, log: str) -> HostError:
    """From the words of an ssh that has failed: ours, or the one that leads to a jump host."""
    endpoint = config.endpoint
    unframed = "\n".join(line for line in log.splitlines() if not line.startswith("@"))
    if "REVOKED HOST KEY" in log or "revoked by file" in log:
        return revoked_key(endpoint, unframed)
    if "IDENTIFICATION HAS CHANGED" in log:
        return changed_key(endpoint, unframed)
    if "Host key verification failed" in log or "continue connecting" in log:
        return unknown_key(endpoint, log)
    if keyboard.UNANSWERED in log:
        return login_refused(config, log, asked=True)
    if "Permission denied" in log or "authentication failures" in log:
        return login_refused(config, log)
    return unreachable(config, log)


def _has_passphrase(key: str) -> bool:
    command = ["ssh-keygen", "-y", "-P", "", "-f", key]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return b"incorrect passphrase" in done.stderr
