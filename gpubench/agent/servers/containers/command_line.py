"""Reads the command line of a `docker run` or `podman run`."""

import os
from collections.abc import Sequence
from typing import NamedTuple, Optional

CLIENTS = ("docker", "podman")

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
_SUDO_SWITCHES = "-A -E -H -P -S -k -n --non-interactive --preserve-env"


class ContainerRun(NamedTuple):
    client: list[str]  # with its global options, and the sudo before it
    options: list[tuple[str, str]]  # each name and value; a switch has true or false
    before: list[str]  # the words up to `run`, and with it
    words: list[str]  # those of its options
    rest: list[str]  # the image, and its command

    def has(self, *names: str) -> bool:
        values = [value for name, value in self.options if name in names]
        return bool(values) and values[-1].lower() in ("true", "t", "1")

    def has_label(self, name: str) -> bool:
        return any(key == "--label" and value.startswith(f"{name}=") for key, value in self.options)

    @property
    def is_detached(self) -> bool:
        return self.has("-d", "--detach")

    @property
    def has_every_gpu(self) -> bool:
        ways = {("--gpus", "all"), ("--device", "nvidia.com/gpu=all")}
        return not ways.isdisjoint(self.options)

    def command(self, defaults: Sequence[str], overrides: Sequence[str]) -> list[str]:
        return [*self.before, *defaults, *self.words, *overrides, *self.rest]


def parse(words: Sequence[str]) -> Optional[ContainerRun]:
    """None for any other command."""
    at = 0
    if os.path.basename(words[0]) == "sudo":
        at = _options(words, 1, _SUDO_SWITCHES)[1]
        while at < len(words) and "=" in words[at]:
            at += 1
    if at >= len(words) or os.path.basename(words[at]) not in CLIENTS:
        return None
    end_of_client = _options(words, at + 1, _GLOBAL_SWITCHES)[1]
    verb = end_of_client + (1 if list(words[end_of_client:][:1]) == ["container"] else 0)
    if list(words[verb:][:1]) != ["run"]:
        return None
    options, image = _options(words, verb + 1, _RUN_SWITCHES)
    parts = words[: verb + 1], words[verb + 1 : image], words[image:]
    return ContainerRun(list(words[:end_of_client]), options, *map(list, parts))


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
