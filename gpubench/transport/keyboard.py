"""Who answers a login's questions."""

import os
from pathlib import Path

UNANSWERED = "nobody is here to answer: "  # as `askpass` writes it


def is_attended() -> bool:
    """Whether a prompt would reach someone. Like ssh, this goes by the terminal, not by stdin."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def unattended_environment() -> dict[str, str]:
    """For an ssh without a terminal, and its jump hosts. The user's own SSH_ASKPASS may answer."""
    env = dict(os.environ)
    use = env.get("SSH_ASKPASS_REQUIRE")
    has_screen = "DISPLAY" in env or "WAYLAND_DISPLAY" in env
    if env.get("SSH_ASKPASS") and (use == "force" or (has_screen and use != "never")):
        return env
    ours = str(Path(__file__).with_name("askpass"))
    return env | {"SSH_ASKPASS": ours, "SSH_ASKPASS_REQUIRE": "force"}


def ask(prompt: str, echo: bool) -> str:
    import getpass

    if not echo:
        return getpass.getpass(prompt)
    with open("/dev/tty", "r+b", buffering=0) as terminal:
        terminal.write(prompt.encode())
        return terminal.readline().decode(errors="replace").strip()
