"""Which of a host's cards a job may use."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from gpubench.agent.gpus import mig
from gpubench.contract.arch import Arch
from gpubench.contract.errors import BadInput, HostError
from gpubench.contract.gpus import Gpu
from gpubench.contract.site import VISIBLE_DEVICES


class Card(NamedTuple):
    gpu: Gpu
    device: str  # what CUDA is told: the card's UUID, or that of a MIG instance on it
    instance: Optional[mig.MigInstance] = None

    def seen_as(self, gpu: Gpu, env: Mapping[str, str]) -> Gpu:
        """The part of a newer report on this card that a program on it would meet."""
        return mig.narrowed(gpu, self.instance, env) if self.instance else gpu


def permitted(
    gpus: Sequence[Gpu], names: Sequence[str], env: Mapping[str, str], host: str
) -> list[Card]:
    """Those that `names` allows, and that the host's own CUDA_VISIBLE_DEVICES does not hide."""
    known = {name: gpu for gpu in gpus for name in (str(gpu.number), gpu.uuid)}
    listing = "\n".join(f"{gpu.number}  {gpu.uuid}  {gpu.name}" for gpu in gpus)
    if unknown := [name for name in names if name not in known]:
        fix = "correct `gpus` in hosts.yaml or the recipe, or --gpu"
        raise BadInput(f"there is no GPU {unknown[0]}", where=host, evidence=listing, fix=fix)
    visible = _visible(gpus, env, host)
    wanted = [known[name] for name in names] or gpus
    cards = [card for card in visible if card.gpu in wanted]
    if visible and not cards:
        raise BadInput(
            f"{VISIBLE_DEVICES}={env[VISIBLE_DEVICES]} hides GPU {', '.join(names)}",
            where=host,
            evidence=listing,
            fix=f"name another with --gpu, or change {VISIBLE_DEVICES} in the host's `env`",
        )
    return cards


def usable(cards: Sequence[Card], host: str) -> list[Card]:
    """Without those on which no program could start, whoever else is there."""
    objections = {card: _objection(card) for card in cards}
    if cards and all(objections.values()):
        raise HostError(
            "no permitted GPU can run a program",
            where=host,
            evidence="\n".join(f"GPU {c.gpu.number} {text}" for c, text in objections.items()),
            fix=f"choose another; for MIG, set {VISIBLE_DEVICES} to an instance from"
            " `nvidia-smi -L`",
        )
    return [card for card in cards if not objections[card]]


def said_shared(gpus: Sequence[Gpu]) -> str:
    numbers = ", ".join(str(gpu.number) for gpu in gpus)
    return f"GPUs {numbers} are all shared" if len(gpus) > 1 else f"GPU {numbers} is shared"


def able_to_run(cards: Sequence[Card], archs: Sequence[Arch]) -> list[Card]:
    return [
        card
        for card in cards
        if not card.gpu.arch or any(each.runs_on(Arch.of(card.gpu.arch)) for each in archs)
    ]


def _objection(card: Card) -> str:
    if card.gpu.compute_mode == "Prohibited":
        return "has the compute mode Prohibited"
    return "is split by MIG" if card.gpu.mig and not card.instance else ""


def _visible(gpus: Sequence[Gpu], env: Mapping[str, str], host: str) -> list[Card]:
    """As CUDA reads the variable: an entry that names no card hides all that follow it."""
    if VISIBLE_DEVICES not in env:
        return [Card(gpu, gpu.uuid) for gpu in gpus]
    cards = []
    for entry in (entry.strip() for entry in env[VISIBLE_DEVICES].split(",")):
        instance = mig.find(entry, env) if entry.startswith("MIG-") else None
        if entry.isdecimal():
            _require_same_order(gpus, env, host)
            found = [gpu for gpu in gpus if gpu.number == int(entry)]
        elif instance:
            found = [gpu for gpu in gpus if gpu.uuid == instance.card]
        else:
            found = [gpu for gpu in gpus if gpu.uuid.startswith(entry) and entry[:4] == "GPU-"]
        if len(found) != 1:
            break
        cards.append(Card(found[0], entry if instance else found[0].uuid, instance))
    return cards


def _require_same_order(gpus: Sequence[Gpu], env: Mapping[str, str], host: str) -> None:
    """CUDA puts the fastest card first, and nvidia-smi goes by the bus."""
    if len({gpu.name for gpu in gpus}) > 1 and env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        raise BadInput(
            f"{VISIBLE_DEVICES}={env[VISIBLE_DEVICES]} is ambiguous:"
            " CUDA numbers unlike cards its own way",
            where=host,
            fix="use UUIDs from `gpubench gpus`, or set CUDA_DEVICE_ORDER=PCI_BUS_ID in `env`",
        )
