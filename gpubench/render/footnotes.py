"""A reason or warning is written out once, below its table, however many rows it concerns."""

from collections.abc import Iterable


class Footnotes:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def marks(self, texts: Iterable[str]) -> str:
        numbers = self._numbers
        return " ".join(f"[{numbers.setdefault(text, len(numbers) + 1)}]" for text in texts)

    def lines(self) -> list[str]:
        return [f"[{number}] {text}" for text, number in self._numbers.items()]
