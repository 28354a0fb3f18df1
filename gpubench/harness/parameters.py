"""What `-D`, `tune` and saved values give a script, where C++ gets macros."""

import os
from typing import TypeVar

T = TypeVar("T", bool, int, float, str)

_TRUTHS = {"1": True, "true": True, "0": False, "false": False}


def param(name: str, default: T) -> T:
    """The parameter's value, of the type of `default`, which stands in if it has none."""
    text = os.environ.get(f"GPUBENCH_PARAM_{name}")
    if text is None:
        return default
    try:
        if isinstance(default, bool):
            return _TRUTHS[text.lower()]
        return int(text, 0) if isinstance(default, int) else type(default)(text)
    except (KeyError, ValueError):
        raise ValueError(f"{name} is {text!r}, which is no {type(default).__name__}") from None
