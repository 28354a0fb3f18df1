"""Reads a command line of Docker's or Podman's that may start something."""

import os
from collections.abc import Sequence
from itertools import chain
from typing import Literal, NamedTuple, Optional

_COMPOSE = "docker-compose"  # podman-compose needs no stub: it calls `podman`
CLIENTS = ("docker", "podman", _COMPOSE)

Action = Literal["run", "create", "start", "compose", "exec", "other"]

# Every other option takes a value.
_GLOBAL_SWITCHES = (
    "-D -r -v --debug --help --noout --remote --syslog --tls --tlsverify --transient-store"
    " --version"
)
_RUN_SWITCHES = (
    "-P -d -i -q -t --detach --disable-content-trust --env-host --help --http-proxy --init"
    " --interactive --no-healthcheck --no-hostname --no-hosts --oom-kill-disable --passwd"
    " --privileged --publish-all --quiet --read-only --read-only-tmpfs --replace --rm --rmi"
    " --rootfs --sig-proxy --tls-verify --tty --unsetenv-all --use-api-socket"
)
_START_SWITCHES = "-a -i -l --all --attach --help --interactive --latest --running --sig-proxy"
_EXEC_SWITCHES = "-d -i -l -t --detach --help --interactive --latest --privileged --tty"
_COMPOSE_SWITCHES = "--all-resources --compatibility --dry-run --help --no-ansi --verbose"
_UP_SWITCHES = (
    "-P -T -V -d -i -q -w -y --abort-on-container-exit --abort-on-container-failure"
    " --always-recreate-deps --attach-dependencies --build --detach --dry-run --force-recreate"
    " --help --interactive --menu --no-TTY --no-build --no-color --no-deps --no-log-prefix"
    " --no-recreate --no-start --quiet --quiet-build --quiet-pull --remove-orphans"
    " --renew-anon-volumes --rm --service-ports --timestamps --use-aliases --wait --watch --yes"
)
_SUDO_SWITCHES = "-A -E -H -P -S -k -n --non-interactive --preserve-env"

_VERBS: dict[str, tuple[Action, str]] = {
    "run": ("run", _RUN_SWITCHES),
    "create": ("create", _RUN_SWITCHES),
    "start": ("start", _START_SWITCHES),
    "restart": ("start", _START_SWITCHES),
    "exec": ("exec", _EXEC_SWITCHES),
}
_COMPOSE_VERBS = ("up", "start", "restart", "run")
_OTHERS = ("kube play", "play kube", "pod start", "pod restart", "stack deploy", "service create")


class ContainerCommand(NamedTuple):
    action: Action
    client: list[str]  # with its global options, and the sudo before it
    options: list[tuple[str, str]]  # each name and value; a switch has true or false
    before: list[str]  # the words up to its verb, and with it
    words: list[str]  # those of its options
    rest: list[str]  # an image or a container, and its command; or containers, or services

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    def has(self, *names: str) -> bool:
        values = self.values(*names)
        return bool(values) and values[-1].lower() in ("true", "t", "1")

    def has_label(self, name: str) -> bool:
        return any(value.startswith(f"{name}=") for value in self.values("--label"))

    @property
    def is_detached(self) -> bool:
        if self.before[-1] in ("start", "restart"):
            return not self.has("-a", "--attach", "-i", "--interactive")
        return self.has("-d", "--detach") or self.has("--wait")

    def line(self, defaults: Sequence[str] = (), overrides: Sequence[str] = ()) -> list[str]:
        return [*self.before, *defaults, *self.words, *overrides, *self.rest]


def parse(line: Sequence[str]) -> Optional[ContainerCommand]:
    """None for a command that starts nothing."""
    words, at = list(line), 0
    if os.path.basename(words[0]) == "sudo":
        at = _options(words, 1, _SUDO_SWITCHES)[1]
        while at < len(words) and "=" in words[at]:
            at += 1
    if at >= len(words) or os.path.basename(words[at]) not in CLIENTS:
        return None
    if os.path.basename(words[at]) == _COMPOSE:
        return _compose([*words[:at], "docker"], words, at + 1)
    at = _options(words, at + 1, _GLOBAL_SWITCHES)[1]
    client = words[:at]
    if words[at:][:1] == ["compose"]:
        return _compose(client, words, at + 1)
    if " ".join(words[at:][:2]) in _OTHERS:
        return _from_verb("other", "", client, words, at + 1)
    at += 1 if words[at:][:1] == ["container"] else 0
    known = _VERBS.get("".join(words[at:][:1]))
    return _from_verb(*known, client, words, at) if known else None


def _compose(client: list[str], words: list[str], at: int) -> Optional[ContainerCommand]:
    verb = _options(words, at, _COMPOSE_SWITCHES)[1]
    if "".join(words[verb:][:1]) not in _COMPOSE_VERBS:
        return None
    return _from_verb("compose", _UP_SWITCHES, client, words, verb)


def _from_verb(
    action: Action, switches: str, client: list[str], words: list[str], verb: int
) -> ContainerCommand:
    options, end = _options(words, verb + 1, switches)
    if action in ("start", "compose") and words[verb] != "run":  # options may follow the names
        later = (_options(words[at : at + 1], 0, switches)[0] for at in range(end, len(words)))
        options += chain.from_iterable(later)
    parts = words[: verb + 1], words[verb + 1 : end], words[end:]
    return ContainerCommand(action, client, options, *parts)


def _options(
    words: Sequence[str], at: int, without_values: str
) -> tuple[list[tuple[str, str]], int]:
    """Those from `at` on, and the place of the first word that is none."""
    found, switches = [], without_values.split()
    while at < len(words) and words[at].startswith("-") and words[at] not in ("-", "--"):
        word, at = words[at], at + 1
        while word[:2] in switches and word[2:3] not in ("", "="):  # as in -itd
            found.append((word[:2], "true"))
            word = f"-{word[2:]}"
        if word.startswith("--"):
            name, given, value = word.partition("=")
        else:
            name, given, value = word[:2], word[2:], word[2:].removeprefix("=")
        if not given and name in switches:
            value = "true"
        elif not given:
            value, at = "".join(words[at : at + 1]), at + 1
        found.append((name, value))
    return found, min(at, len(words))
