"""The values of `--check` and `--slo`."""

import ast
import re
import tokenize
from pathlib import Path

from gpubench.config import units
from gpubench.contract.conversations import CheckFunction
from gpubench.contract.errors import BadInput

_LIMITED = {"ttft": "ttft", "tpot": "tpot", "e2el": "e2el", "latency": "e2el"}


def function(folder: Path, text: str) -> CheckFunction:
    """Nothing of it runs here."""
    file, _, name = text.rpartition(":")
    if not (file and name.isidentifier()):
        raise BadInput(f"--check must be FILE.py:FUNCTION, not {text!r}")
    try:
        with tokenize.open(folder / Path(file).expanduser()) as opened:
            source = opened.read()
        ast.parse(source)
    except OSError as error:
        raise BadInput(f"cannot read the check: {error.strerror}", where=file) from None
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"the check is not valid Python: {error}", where=file) from None
    return CheckFunction(file, name, source)


def limits(text: str) -> dict[str, float]:
    """In ms. So is a bare number, as in every table of a load and in vLLM's `--goodput`."""
    expected = "one limit each on ttft, tpot or latency, such as ttft=500ms,tpot=50ms"
    found = {}
    for item in re.split(r"[,\s]+(?=[a-z0-9]+ *[=:<])", text.strip().lower()):
        match = re.fullmatch(r"(\w+) *(?:<=|[=:<]) *([0-9.]+) *([a-z]*)", item)
        if not match or match[1] not in _LIMITED or _LIMITED[match[1]] in found:
            raise ValueError(expected)
        found[_LIMITED[match[1]]] = round(units.seconds(match[2] + (match[3] or "ms")) * 1e3, 6)
    return found
