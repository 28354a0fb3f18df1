"""A prompts file: JSON Lines, or one JSON array. `prompt_lines` reads each entry."""

import io
import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from gpubench.config import prompt_lines
from gpubench.contract.errors import BadInput
from gpubench.contract.load import Prompt
from gpubench.storage.json_stream import JsonScanner

_EXAMPLE = 'write one prompt a line, such as {"prompt": "Why is the sky blue?", "output_len": 64}'
_CONVERSATION = (
    'write one a line, such as {"messages": [{"role": "user", "content": "2 + 2?", "expect": "4"}]}'
)

_Entries = Iterator[tuple[str, Any]]  # each with its place


def read(path: Path, most: int, most_turns: int | None = None) -> tuple[Prompt, ...]:
    """The first `most` prompts: a data set may be far larger than a load needs.

    With `most_turns` they are conversations; 0 takes all their turns.
    """
    try:
        prompts = tuple(islice(_prompts(path, most_turns), most))
    except OSError as error:
        raise BadInput(f"cannot read the prompts: {error.strerror}", where=str(path)) from None
    except UnicodeError:
        raise BadInput("this is not UTF-8 text", where=str(path), fix="save it as UTF-8") from None
    if not prompts:
        raise BadInput("the file holds no prompt", where=str(path), fix=_EXAMPLE)
    return prompts


def _prompts(path: Path, most_turns: int | None) -> Iterator[Prompt]:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.peek(4))  # not read and rewound: it may be a pipe
        for where, value in _entries(path, io.TextIOWrapper(raw, encoding)):
            try:
                if prompt := prompt_lines.parse(value, most_turns):
                    yield prompt
            except ValueError as error:
                fix = _EXAMPLE if most_turns is None else _CONVERSATION
                raise BadInput(str(error), where=where, fix=fix) from None


def _entries(path: Path, file: TextIO) -> _Entries:
    start = ""
    while (character := file.read(1)).isspace():
        start += character
    if character == "[":
        return _items(path, JsonScanner(file))
    first = io.StringIO(start + character + file.readline())
    return _lines(path, chain(first, file))


def _lines(path: Path, lines: Iterator[str]) -> _Entries:
    for number, line in enumerate(lines, 1):
        # Files that were joined have a mark at the start of each.
        text, where = line.lstrip("\ufeff").strip(), f"{path}:{number}"
        if text.startswith("["):
            fix = "`jq -c '.[]'` writes an array's items one a line"
            raise BadInput("this is an array, not JSON Lines", where=where, fix=fix)
        try:
            if text:
                yield where, json.loads(text)
        except json.JSONDecodeError as error:
            what = f"this line is not one JSON value: {error.msg}, at column {error.colno}"
            raise BadInput(what, where=where, fix=_EXAMPLE) from None
        except (RecursionError, ValueError) as error:
            raise BadInput(str(error), where=where, fix=_EXAMPLE) from None


def _items(path: Path, scanner: JsonScanner) -> _Entries:
    number = 0
    try:
        for number, item in enumerate(scanner.items(), 1):
            yield f"{path}, item {number}", item
    except UnicodeError:
        raise
    except (RecursionError, ValueError) as error:
        what = f"the array is cut short, or is not JSON: {getattr(error, 'msg', error)}"
        raise BadInput(what, where=f"{path}, item {number + 1}") from None
    if not scanner.at_end():
        raise BadInput("there is more after the array", where=str(path), fix=_EXAMPLE)
