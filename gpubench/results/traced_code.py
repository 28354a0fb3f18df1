"""The source files that a trace names, as the host copied them into the run."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from gpubench.contract import codec
from gpubench.contract.traces import SOURCE_INDEX, CopiedSource, only_launches
from gpubench.results.source_lines import FunctionSource

_FRAME = re.compile(r"(.+)\((\d+)\): (.+)")


class PythonFrame(NamedTuple):
    file: str  # as the trace has it: without the part that is on the server's sys.path
    line: int  # at which the function begins
    function: str

    @classmethod
    def named(cls, name: str) -> "PythonFrame | None":
        found = _FRAME.fullmatch(name)
        return cls(found[1], int(found[2]), found[3]) if found else None

    @property
    def is_the_engines(self) -> bool:
        """Or a plugin's, or the user's: anything but Python's own and the kernel libraries'."""
        top = self.file.partition("/")[0].removesuffix(".py")
        return not (top in sys.stdlib_module_names or only_launches(self.file))


class TracedCode:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._index: dict[str, CopiedSource] = {}
        with suppress(OSError, ValueError):
            listed = json.loads((folder / SOURCE_INDEX).read_bytes()) if folder else {}
            self._index = {name: codec.decode(CopiedSource, each) for name, each in listed.items()}
        self._text = lru_cache(256)(self._read)
        self.function = lru_cache(1024)(self._function)
        self.lines_of = lru_cache(1024)(self._lines_of)

    def place(self, file: str, line: int) -> str:
        """As `pull` takes it."""
        if known := self._index.get(file):
            return f"{known.target}:{line}"
        return f"{file if file.startswith('/') else file.replace('/', ':', 1)}:{line}"

    def text_at(self, file: str, line: int) -> str:
        return "".join(self._text(file).split("\n")[line - 1 : line]).strip()

    def _lines_of(self, frame: PythonFrame, calls: Sequence[str]) -> list[tuple[int, ...]]:
        if function := self.function(frame):
            return function.lines_of(calls)
        is_expression = frame.function.endswith(("comp>", "<lambda>", "<genexpr>"))
        return [(frame.line,) if is_expression else ()] * len(calls)

    def _function(self, frame: PythonFrame) -> FunctionSource | None:
        with suppress(RecursionError, SyntaxError, ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return FunctionSource.at(ast.parse(self._text(frame.file)), frame.line, frame.function)
        return None

    def _read(self, file: str) -> str:
        with suppress(OSError, SyntaxError, ValueError):
            if self._folder and (known := self._index.get(file)):
                return decode_source((self._folder / known.copy).read_bytes())
        return ""
