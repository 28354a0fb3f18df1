"""Keeps a new container to the cards whose memory its launch has checked."""

import re
from collections.abc import Mapping

from gpubench.agent.servers.containers.command_line import ContainerCommand
from gpubench.contract.server_state import Launch
from gpubench.contract.site import VISIBLE_DEVICES

_ALL = "all"
_BY_CDI = "nvidia.com/gpu="
_BY_VARIABLE = "NVIDIA_VISIBLE_DEVICES"


def options(command: ContainerCommand, env: Mapping[str, str]) -> list[str]:
    """One that sees every card would take the first, whatever the recipe's `gpus` are."""
    names = (VISIBLE_DEVICES, "CUDA_DEVICE_ORDER") if _ALL in _given(command, env) else ()
    return [f"--env={name}={env[name]}" for name in names if name in env]


def conflict(command: ContainerCommand, env: Mapping[str, str], launch: Launch) -> str:
    """Empty unless it asks for a card by name that is not among the recipe's."""
    if launch.plan.site.on_slurm or not launch.plan.recipe.gpus:
        return ""
    numbers = list(map(str, launch.gpus.values()))
    others = [
        card
        for card in _given(command, env)
        if (card.isdigit() or card.startswith("GPU-"))
        and card not in numbers
        and not any(uuid.startswith(card) for uuid in launch.gpus)
    ]
    if not others:
        return ""
    return (
        f"the container would get GPU {', '.join(others)}, but the recipe's `gpus` are"
        f" {', '.join(numbers)}: make them agree, or give it `--gpus all`"
    )


def _given(command: ContainerCommand, env: Mapping[str, str]) -> list[str]:
    cards = [card for value in command.values("--gpus") for card in _requested(value)]
    devices = command.values("--device")
    cards += [each.removeprefix(_BY_CDI) for each in devices if each.startswith(_BY_CDI)]
    if cards:
        return cards
    for pair in reversed(command.values("-e", "--env")):
        name, has_value, value = pair.partition("=")
        if name == _BY_VARIABLE:
            return (value if has_value else env.get(name, "")).split(",")
    return [_ALL] if "nvidia" in command.values("--runtime") else []  # as CUDA's images ask


def _requested(value: str) -> list[str]:
    """A count means the host's first cards."""
    if named := re.search(r'device=([^"]*)', value):
        return named[1].split(",")
    count = re.search(r"(?:^|,)(?:count=)?(\d{1,3})(?:,|$)", value.strip('"'))
    return list(map(str, range(int(count[1])))) if count else [_ALL]
