"""`--vary KEY=A,B`: the variants of a recipe that `ab` compares."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.config import recipes
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import Recipe

_MOST = 256


class Variation(NamedTuple):
    name: str
    recipe: Recipe


def load(
    path: Path, named: Sequence[str], varied: Sequence[str], overrides: Sequence[str]
) -> list[Variation]:
    """Every combination. Without `named` or `varied`, the variants that the recipe names."""
    axes = [_axis(text) for text in varied]
    keys = [text.partition("=")[0] for text in varied]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise BadInput(f"{twice} is varied twice", fix=f"list its values once: --vary {twice}=A,B")
    bases = named or ([""] if axes else recipes.variants(path))
    found, seen = [], Counter[str]()
    for base, *changes in itertools.islice(itertools.product(bases, *axes), _MOST + 1):
        name = " ".join([base, *(change.removeprefix("args.") for change in changes)]).strip()
        seen[name] += 1  # the same value twice shows what differs by chance alone
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        found.append(Variation(name, recipes.load(path, overrides, base, changes)))
    if not 2 <= len(found) <= _MOST:
        raise BadInput(
            f"`ab` compares from 2 to {_MOST} variants",
            where=str(path),
            fix="give --vary KEY=A,B, or name `variants` in the recipe",
        )
    if len({(each.recipe.name, each.recipe.host) for each in found}) > 1:
        raise BadInput("the variants must have one `name` and one `host`", where=str(path))
    return found


def _axis(text: str) -> list[str]:
    key, equals, values = text.partition("=")
    if not key or not equals:
        raise BadInput(f"--vary must be KEY=A,B, such as args.tp-size=4,8, not {text!r}")
    return [f"{key}={value.strip()}" for value in _split(values)]


def _split(values: str) -> Iterator[str]:
    """At commas, except those after a backslash, or within brackets or double quotes."""
    value, depth, quoted = "", 0, False
    for character in values:
        escaped = value.endswith("\\")
        if character == "," and not (depth > 0 or quoted):
            if not escaped:
                yield value
            value = f"{value[:-1]}," if escaped else ""
            continue
        quoted ^= character == '"' and not escaped
        depth += 0 if quoted else (character in "[{") - (character in "]}")
        value += character
    yield value
