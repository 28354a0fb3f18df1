"""The handler of `gpubench grep`."""

import os
import re
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import BinaryIO, NoReturn, Optional

from gpubench.agent.context import Context
from gpubench.agent.hostfiles.locate import Locator, below
from gpubench.agent.hostfiles.sending import describe, open_regular
from gpubench.contract.errors import BadInput
from gpubench.contract.grep import GrepLine, Grepped, GrepQuery, Hits, expression

_SKIPPED = (".git", "__pycache__")
_SNIFFED_BYTES, _BLOCK_BYTES, _LONGEST_LINE = 1 << 13, 1 << 20, 1 << 24
_SHOWN_CHARACTERS = 400
_PATIENCE_S = 5  # for one block, and well inside the link's heartbeat, which a match holds up


def grep(context: Context, query: GrepQuery) -> Grepped:
    searcher, locator = _Searcher(context, query), Locator(query.site)
    matches = [match for target in query.targets for match in locator.find(target)]
    hits, seen, mirror = [], set(), os.path.normpath(query.site.mirror)
    closed: dict[str, OSError] = {}
    for match, path in (
        (m, p) for m in matches for p in below(m.path, closed.__setitem__, _SKIPPED)
    ):
        if path in seen or not os.path.isfile(path) or not _included(query, match.name(path)):
            continue
        seen.add(path)
        try:
            with open_regular(path) as file:
                if lines := searcher.lines(file):
                    hits.append(Hits(describe(mirror, match, path, os.stat(path)), lines))
        except OSError as error:
            closed[path] = error
        if searcher.more:
            break
    unreadable = tuple(f"{path}: {error.strerror}" for path, error in closed.items())
    return Grepped(tuple(hits), searcher.searched, searcher.binaries, unreadable, searcher.more)


def _included(query: GrepQuery, name: str) -> bool:
    return not query.include or any(fnmatchcase(f"/{name}", f"*/{g}") for g in query.include)


class _Searcher:
    def __init__(self, context: Context, query: GrepQuery) -> None:
        self._context, self._query, self._expression = context, query, expression(query)
        # A block without a match has no line with one, unless the pattern looks past a line's ends.
        self._by_block = query.fixed or not re.search(
            r"\\[AZz]|\(\?<?!|\(\?>|[*+?}]\+", query.pattern
        )
        self._found = self.searched = self.binaries = 0
        self.more = False

    def lines(self, file: BinaryIO) -> tuple[GrepLine, ...]:
        if b"\0" in file.read(_SNIFFED_BYTES):
            self.binaries += 1
            return ()
        self.searched += 1
        file.seek(0)
        around = self._query.context
        shown: list[GrepLine] = []
        before: deque[tuple[int, str]] = deque(maxlen=around)
        number = show_until = 0
        for block in _blocks(file):
            self._context.sleep(0)
            with _time_limit():
                if self._by_block and number >= show_until and not self._expression.search(block):
                    tail = block.rsplit("\n", around)
                    number += block.count("\n") + 1
                    before.extend(enumerate(tail, number + 1 - len(tail)))
                    continue
                for text in block.split("\n"):
                    number += 1
                    if found := self._expression.search(text):
                        if self._found == self._query.most > 0:
                            self.more = True
                            return tuple(shown)
                        shown += (GrepLine(at, _excerpt(line), False) for at, line in before)
                        before.clear()
                        self._found, show_until = self._found + 1, number + around
                    if number <= show_until:
                        shown.append(GrepLine(number, _excerpt(text, found), bool(found)))
                    else:
                        before.append((number, text))
                    if found and self._query.first_only:
                        return tuple(shown)
        return tuple(shown)


def _blocks(file: BinaryIO) -> Iterator[str]:
    """Whole lines, without the last one's end. Only a line feed ends one, as for an editor."""
    while block := file.read(_BLOCK_BYTES):
        if not block.endswith(b"\n"):
            block += file.readline(_LONGEST_LINE)
        yield block.replace(b"\r\n", b"\n").removesuffix(b"\n").decode(errors="replace")


def _excerpt(text: str, found: "Optional[re.Match[str]]" = None) -> str:
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    start = max(0, found.start() - _SHOWN_CHARACTERS // 4) if found else 0
    end = start + _SHOWN_CHARACTERS
    return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")


@contextmanager
def _time_limit() -> Iterator[None]:
    """Backtracking can take years, on a core that the service needs."""

    def give_up(*_: object) -> NoReturn:
        raise BadInput("this pattern takes too long to match", fix="avoid nested repeats: (a+)+")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
