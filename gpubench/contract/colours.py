"""Takes a terminal's colours and cursor movements out of what a program has printed."""

import re

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def without_colours(text: str) -> str:
    return _ESCAPES.sub("", text)
