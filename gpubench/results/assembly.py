"""Parsers for PTX and for what nvdisasm prints, and the kinds of instruction in each."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int


class Statement(NamedTuple):
    """An instruction, or a label."""

    text: str
    kind: str = ""  # one of KINDS; empty for a label
    address: str = ""  # in machine code
    places: tuple[Place, ...] = ()  # its source line, then each at which that was inlined


# By kind: the opcodes of machine code, and those of PTX. The first that matches counts.
_OPCODES = {
    "matrix": (r"\w*MMA", r"mma|wgmma\.mma_async|wmma\.mma|tcgen05\.mma"),
    "local": (r"LDL|STL", r"(ld|st)\..*local"),
    "shared": (r"(LD|ST)SM?|STAS", r"(ld|st|wmma)\..*shared|(ld|st)matrix"),
    "stores": (
        r"STG?|SUST|UTMASTG|UBLKCP\.G",
        r"st(?!\.param)|wmma\.store|sust|cp\.async\.bulk(\.tensor\.\dd)?\.global",
    ),
    "loads": (
        r"LDG?|LDGSTS|TEX|TLD4?|SULD|UTMALDG|UBLKCP",
        r"ldu?(?!\.param|\.const)|wmma\.load|tex|suld|cp\.async\.(ca|cg|bulk.*\.shared)",
    ),
    "atomics": (r"ATOM[GS]?|REDG?|UTMAREDG", r"atom|red"),
    "barriers": (r"BAR|MEMBAR|SYNCS|UCGABAR\w*", r"bar(rier)?(?!\.warp)|membar|mbarrier"),
}
KINDS = (*_OPCODES, "other")
_SASS, _PTX = (
    {kind: re.compile(rf"({pair[language]})([.:]|$)") for kind, pair in _OPCODES.items()}
    for language in (0, 1)
)

_SASS_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
_SASS_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
_SASS_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;")
_SASS_LABEL = re.compile(r"\.L_x_\d+")

_PTX_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
# After the parameters come directives such as .maxntid, and then a declaration's `;` or the body.
_PTX_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{")
_PTX_COMMENT = re.compile(r"//.*")
_PTX_PLACE = re.compile(r"\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+) (\d+) (\d+))?")
_PTX_STATEMENT = re.compile(r"\.loc\b.*|[{}]|[\w$]+:(?!:)|[^\s;][^;]*;")


def counts(statements: Iterable[Statement]) -> dict[str, int]:
    found = Counter(statement.kind for statement in statements)
    return {kind: found[kind] for kind in KINDS}


def parse_sass(text: str) -> dict[str, list[Statement]]:
    """By the functions' mangled names."""
    functions: dict[str, list[Statement]] = {}
    body: list[Statement] = []
    places: tuple[Place, ...] = ()
    chaining = False
    for line in text.splitlines():
        if place := _SASS_PLACE.match(line):
            places = (*(places if chaining else ()), Place(place[1], int(place[2])))
        elif section := _SASS_SECTION.match(line):
            body, places = functions.setdefault(section[1], []), ()
        elif found := _SASS_INSTRUCTION.match(line):
            words = " ".join(found[2].split())
            body.append(Statement(words, _kind(words, _SASS), found[1], places))
        elif line.endswith(":") and line.startswith((".L_", "$")):
            body.append(Statement(line))
        chaining = bool(place)
    return {name: _relabelled(_unpadded(body)) for name, body in functions.items()}


def _unpadded(body: list[Statement]) -> list[Statement]:
    """A function is filled up with a branch to itself and NOPs, which never run."""
    while body and (not body[-1].kind or body[-1].text == "NOP"):
        body.pop()
    trap = len(body) > 1 and body[-1].text == f"BRA `({body[-2].text.removesuffix(':')})"
    return body[:-2] if trap else body


def _relabelled(body: list[Statement]) -> list[Statement]:
    """nvdisasm numbers labels across a file, so an edit to one kernel would rename the others'."""
    used = {label for each in body if each.kind for label in _SASS_LABEL.findall(each.text)}
    body = [s for s in body if not _SASS_LABEL.match(s.text) or s.text[:-1] in used]
    labels = (each.text[:-1] for each in body if _SASS_LABEL.match(each.text))
    names = {label: f".L{number}" for number, label in enumerate(labels)}
    return [s._replace(text=_SASS_LABEL.sub(lambda m: names.get(m[0], m[0]), s.text)) for s in body]


def parse_ptx(text: str) -> dict[str, list[Statement]]:
    """By the functions' mangled names. Declarations of registers and memory are left out."""
    files = dict(_PTX_FILE.findall(text))
    text = _PTX_COMMENT.sub("", text)
    return {
        heading[1]: _ptx_body(text, heading.end(), heading[1], files)
        for heading in _PTX_FUNCTION.finditer(text)
    }


def _ptx_body(text: str, start: int, name: str, files: dict[str, str]) -> list[Statement]:
    body: list[Statement] = []
    chains: dict[tuple[str, ...], tuple[Place, ...]] = {}
    places: tuple[Place, ...] = ()
    depth = 1
    for match in _PTX_STATEMENT.finditer(text, start):
        words = " ".join(match[0].removesuffix(";").split()).replace(f"{name}_param_", "param_")
        words = re.sub(r"\$L__BB\d+_", "$L", words)  # which has the function's number
        depth += (words == "{") - (words == "}")
        if not depth:
            break
        if place := _PTX_PLACE.match(words):
            own = Place(files.get(place[1], ""), int(place[2]))
            chain = chains[place.groups()[:3]] = (own, *chains.get(place.groups()[3:], ()))
            places = chain if own.line else places
        elif words.endswith(":"):
            body += [] if words.startswith(("$L__tmp", "$L__func")) else [Statement(words)]
        elif not words.startswith((".", "{", "}")):
            body.append(Statement(words, _kind(words, _PTX), places=places))
    return body


def _kind(instruction: str, opcodes: dict[str, re.Pattern[str]]) -> str:
    opcode = next((word for word in instruction.split() if not word.startswith("@")), "")
    return next((kind for kind, pattern in opcodes.items() if pattern.match(opcode)), "other")
