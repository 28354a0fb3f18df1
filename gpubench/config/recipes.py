"""Recipes: how to start a server or a group of them, and how to tell that it is ready."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from gpubench.config import document, groups, recipe_keys
from gpubench.config import overrides as changes
from gpubench.config.node import Node, suggestion
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import Recipe


def locate(path: Path, root: Path) -> Path:
    """A path, or the name of a file in the project's recipes/. Either may leave out `.yaml`."""
    folder = root / "recipes"
    named = [Path(f"{path}{ending}") for ending in ("", ".yaml", ".yml")]
    for candidate in (path, *(folder / each for each in named), *named):
        if candidate.is_file():
            return candidate
    known = sorted(file.stem for file in folder.glob("*.y*ml"))
    raise BadInput(f"there is no recipe {path}", fix=suggestion(path.stem, known))


def variants(path: Path) -> tuple[str, ...]:
    top = document.read(path)
    return tuple(top.fields(*_keys_of(top), "variants")["variants"].mapping())


def load(
    path: Path, overrides: Sequence[str] = (), variant: str = "", varied: Sequence[str] = ()
) -> Recipe:
    """`overrides` are from --set, and `varied`, which come after them, from --vary."""
    top = document.read(path)
    layers = changes.layers(top, variant, _keys_of(top))
    given = [changes.Override("--set", text) for text in overrides]
    given += [changes.Override("--vary", text) for text in varied]
    if groups.is_group(top):
        recipe = groups.read(path, layers, given)
    else:
        top = reduce(changes.merged, [*layers, *map(changes.parse, given)])
        fields = top.fields(*recipe_keys.KEYS)
        recipe = recipe_keys.read(recipe_keys.identity(path, fields), fields)
    return recipe._replace(variant=variant, overrides=(*overrides, *varied))


def _keys_of(top: Node) -> tuple[str, ...]:
    return groups.KEYS if groups.is_group(top) else recipe_keys.KEYS
