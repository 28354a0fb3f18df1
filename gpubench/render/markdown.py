"""A drawing as GitHub's Markdown, in which every name and message stays text."""

import re
from collections.abc import Iterator
from itertools import groupby

from gpubench.render.parts import Code, Diff, Fact, Heading
from gpubench.render.tables import Table
from gpubench.render.terminal import Drawing, Part, printable

# GitHub makes mentions, links, emoji and formulas of these even when they are escaped.
_LIVE = r"(?:@[\w-]+|(?:#|GH-)\d+|(?:https?://|www\.)[\w./:%-]*|:[\w+-]+:|\$)+"
# An underscore inside a word is harmless.
_MARKUP = r"[\\*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])"
_SPECIAL = re.compile(f"(?P<live>{_LIVE})|`|{_MARKUP}", re.IGNORECASE)
_OPENS_A_BLOCK = re.compile(r"^(?=[-+=:])|(?:^\d+)(?=[.)](?:\s|$))")


def markdown(drawing: Drawing) -> str:
    blocks: list[str] = []
    for kind, parts in groupby(drawing, type):
        texts = [text for part in parts if (text := _block(part))]
        blocks += ["\n".join(texts)] if kind is Fact else texts
    return "\n\n".join(blocks)


def inline(text: str) -> str:
    return _SPECIAL.sub(_inert, " ".join(printable(text).split()))


def _inert(match: re.Match[str]) -> str:
    if match["live"]:
        return f"`{match[0]}`"
    return "&#96;" if match[0] == "`" else f"\\{match[0]}"


def _block(part: Part) -> str:
    match part:
        case Heading(text):
            return f"### {inline(text)}"
        case Fact(label, text):
            return f"- **{inline(label)}** {inline(text)}"
        case Table():
            return "\n".join(f"| {' | '.join(cells)} |" for cells in _rows(part))
        case Diff(text) | Code(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            language = "diff" if isinstance(part, Diff) else ""
            return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
        case _:
            lines = filter(None, map(inline, part.split("\n")))
            text = "\\\n".join(_OPENS_A_BLOCK.sub(r"\g<0>\\", line) for line in lines)
            return re.sub("^warning:", "**warning:**", text)


def _rows(table: Table) -> Iterator[list[str]]:
    if table.columns:
        yield [inline(column.heading) for column in table.columns]
        yield ["--:" if column.numeric else ":--" for column in table.columns]
        yield from ([_cell(*cell) for cell in row] for row in table.rows)


def _cell(text: str, style: str) -> str:
    """Only a plain word is made bold: punctuation beside the stars could undo them."""
    return f"**{text}**" if "bold" in style and text.isalnum() else inline(text)
