"""kernels/tuned.yaml: the values that `tune --save` found, by target and kind of card."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from gpubench.config import document, parameters, units
from gpubench.config.node import Node
from gpubench.contract.build import SavedPoint, typed
from gpubench.storage import stored

FILE = "kernels/tuned.yaml"

_FORMAT = 1
_HEAD = "# Written by `gpubench tune --save`. A build for one of these cards takes its values.\n"


def load(root: Path) -> dict[str, tuple[SavedPoint, ...]]:
    if not (root / FILE).exists():
        return {}
    top = document.read(root / FILE).fields("format", "targets")
    if top.get("format", Node.text, str(_FORMAT)) != str(_FORMAT):
        raise top["format"].error(f"is not {_FORMAT}", "upgrade gpubench")
    return {
        name: tuple(_point(card, node) for card, node in cards.mapping().items())
        for name, cards in top["targets"].mapping().items()
    }


def _point(card: str, node: Node) -> SavedPoint:
    fields = node.fields("arch", "values", "run")
    values = parameters.named(fields["values"])
    return SavedPoint(
        card,
        fields["arch"].parsed(units.architectures)[0] if "arch" in fields else "",
        {name: each.parsed(parameters.value) for name, each in values.items()},
        fields.get("run", Node.line, ""),
    )


def save(root: Path, target: str, point: SavedPoint) -> None:
    """Other targets and other cards keep their values."""
    known = load(root)
    known[target] = (*(each for each in known.get(target, ()) if each.card != point.card), point)
    targets = {name: _by_card(points) for name, points in sorted(known.items())}
    text = yaml.safe_dump(
        {"format": _FORMAT, "targets": targets},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=100,
    )
    stored.write_atomically((root / FILE).resolve(), (_HEAD + text).encode(), durable=True)


def _by_card(points: Sequence[SavedPoint]) -> dict[str, Mapping[str, object]]:
    return {
        card: {k: v for k, v in (("arch", arch), ("values", typed(defines)), ("run", run)) if v}
        for card, arch, defines, run in sorted(points, key=lambda point: point.card)
    }
