"""Reads JSON that is too large to hold, one value at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

_LARGEST_VALUE = 64 << 20
_BEFORE_OBJECT = re.compile(r"\s*,\s*(?=\{)")
_BLANKS = re.compile(r"\s*")


class JsonScanner:
    def __init__(self, file: TextIO, block: int = 1 << 20) -> None:
        self._block = block
        self._file, self._text, self._at = file, "", 0
        # PyTorch's profiler copies control characters from Python's names into its strings.
        self._decode = json.JSONDecoder(strict=False).raw_decode

    def take(self, mark: str) -> bool:
        self._skip_blanks()
        found = self._text.startswith(mark, self._at)
        self._at += found
        return found

    def at_end(self) -> bool:
        self._skip_blanks()
        return self._at == len(self._text)

    def items(self) -> Iterator[Any]:
        """Of an array whose opening bracket has been taken."""
        while not self.take("]"):
            yield self.value()
            yield from self._items_in_block()
            self.take(",")

    def value(self) -> Any:
        self._skip_blanks()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError:
                if len(self._text) - self._at > _LARGEST_VALUE or not self._read():
                    raise
            else:
                # A number at the end of a block may go on in the next.
                if end + len("e+") < len(self._text) or not self._read():
                    self._at = end
                    return value

    def _items_in_block(self) -> Iterator[Any]:
        """The quick way through a list of objects, until one is not whole in this block."""
        text, decode = self._text, self._decode
        with suppress(json.JSONDecodeError):
            while comma := _BEFORE_OBJECT.match(text, self._at):
                value, self._at = decode(text, comma.end())
                yield value

    def _skip_blanks(self) -> None:
        while blanks := _BLANKS.match(self._text, self._at):
            self._at = blanks.end()
            if self._at < len(self._text) or not self._read():
                return

    def _read(self) -> bool:
        if block := self._file.read(self._block):
            self._text, self._at = self._text[self._at :] + block, 0
        return bool(block)
