"""Reads YAML into nodes that know their line and keep their text exactly as it was written."""

from contextlib import suppress
from pathlib import Path

import yaml

from gpubench.config.node import Node
from gpubench.contract.errors import BadInput

MAX_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_NODES = 100_000  # after aliases are expanded
MAX_TEXT = 16 << 20  # likewise

_STANDARD = "tag:yaml.org,2002:"
_NO_BREAK = "\xa0"
_REPEATING = "to give a flag twice, write `args` as a list of words: [--flag, a, --flag, b]"


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}", where=str(path)) from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"the file is larger than {MAX_BYTES >> 20} MiB", where=str(path))
    return parse(content, str(path))


def parse(content: bytes | str, source: str) -> Node:
    _refuse_oversized(content, source)
    try:
        documents = list(yaml.compose_all(content, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None
    except yaml.reader.ReaderError as error:
        raise BadInput(
            f"this is not text: {error.reason} at position {error.position}",
            where=source,
            fix="save the file as UTF-8",
        ) from None
    except RecursionError:
        raise BadInput(f"this is nested deeper than {MAX_DEPTH} levels", where=source) from None
    documents = [document for document in documents if document.tag != f"{_STANDARD}null"]
    if not documents:
        raise BadInput("the file is empty", where=source, fix="`gpubench init` writes examples")
    if len(documents) > 1:
        where = f"{source}:{documents[1].start_mark.line + 1}"
        raise BadInput("a second document starts here", where=where, fix="remove the `---`")
    return _Converter(source).convert(documents[0], "", 0)


def _refuse_oversized(content: bytes | str, source: str) -> None:
    """The parser in Python explains errors best, but would take many seconds to get this far."""
    depth = count = 0
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            count += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH + 1:
                raise BadInput(f"this is nested deeper than {MAX_DEPTH} levels", where=source)
            if count > MAX_NODES:
                raise BadInput(f"this has over {MAX_NODES} keys and values", where=source)


def _syntax_error(error: yaml.MarkedYAMLError, source: str) -> BadInput:
    mark = error.problem_mark or error.context_mark
    where = f"{source}:{mark.line + 1}" if mark else source
    evidence = (mark.get_snippet() or "") if mark else ""
    if "'\\t'" in (error.problem or ""):
        return BadInput("YAML does not allow a tab here", where=where, fix="indent with spaces")
    if "```" in evidence:
        return BadInput("this line is Markdown's, not YAML", where=where, fix="remove it")
    for near in filter(None, [error.context_mark, error.problem_mark]):
        # A key that lacks its space is noticed only on the next line.
        lines = (near.buffer or "").splitlines()[: near.line + 1]
        for number in range(max(0, len(lines) - 2), len(lines)):
            if _NO_BREAK in lines[number]:
                return _no_break_space(f"{source}:{number + 1}")
    what = ", ".join(filter(None, [error.context, error.problem]))
    fix = "put quotes around text that holds `: ` or starts with one of * & ! { [ % @"
    return BadInput(f"this is not valid YAML: {what}", where=where, evidence=evidence, fix=fix)


def _no_break_space(where: str) -> BadInput:
    what = "this line has a no-break space, as text from a web page may"
    return BadInput(what, where=where, fix="type its spaces again")


class _Converter:
    def __init__(self, source: str) -> None:
        self._source = source
        self._count = self._text = 0

    def convert(self, raw: yaml.Node, name: str, depth: int) -> Node:
        node = Node(f"{self._source}:{raw.start_mark.line + 1}", name, None)
        self._count += 1
        if depth > MAX_DEPTH:
            raise node.error(f"is nested deeper than {MAX_DEPTH} levels, or contains itself")
        if self._count > MAX_NODES:
            raise BadInput(f"aliases expand to over {MAX_NODES} values", where=self._source)
        if not raw.tag.startswith(_STANDARD):
            raise node.error(f"has the YAML tag {raw.tag}", "put text that starts with ! in quotes")
        if isinstance(raw, yaml.SequenceNode):
            return node._replace(value=[self.convert(i, name, depth + 1) for i in raw.value])
        if isinstance(raw, yaml.MappingNode):
            return node._replace(value=self._mapping(raw, name, depth + 1))
        self._text += len(raw.value)
        if self._text > MAX_TEXT:
            raise BadInput(f"aliases expand to over {MAX_TEXT >> 20} MiB", where=self._source)
        if "\0" in raw.value:
            raise node.error("holds a NUL character")
        if any("\ud800" <= character <= "\udfff" for character in raw.value):
            raise node.error("holds half a surrogate pair", "write the character, or \\U0001F600")
        # A lone `~` is YAML's null, but in these files it can only mean the home folder.
        null = raw.tag == f"{_STANDARD}null" and raw.value != "~"
        return node._replace(
            value=None if null else raw.value, quoted=bool(getattr(raw, "style", ""))
        )

    def _mapping(self, raw: yaml.MappingNode, name: str, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for raw_key, raw_value in raw.value:
            if raw_key.tag == f"{_STANDARD}merge":
                for base in self.convert(raw_value, name, depth).sequence():
                    merged = base.mapping() | merged
                continue
            where = f"{self._source}:{raw_key.start_mark.line + 1}"
            if not isinstance(raw_key, yaml.ScalarNode):
                raise BadInput("a key must be text", where=where, fix="quote text that has braces")
            if _NO_BREAK in (key := raw_key.value) and not raw_key.style:
                raise _no_break_space(where)
            value = self.convert(raw_value, f"{name}.{key}" if name else key, depth)
            if key in own:
                first, second = (place.rpartition(":")[2] for place in (own[key].where, where))
                raise BadInput(
                    f"{value.name} is given twice, on lines {first} and {second}",
                    where=where,
                    fix=_REPEATING if name.endswith("args") else "remove or rename one of them",
                )
            own[key] = value._replace(where=where)
        return merged | own
