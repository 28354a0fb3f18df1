"""Unified diffs, as `diff -u` and git write them. A host need have neither program."""

import codecs
import difflib
import os
import re
from typing import NamedTuple, Optional

from gpubench.contract.errors import BadInput

NO_FILE = "/dev/null"

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_GIT = re.compile(r'diff --git [^\r]*? ("[^"\r]*"|b/[^\r]*|\S+)')
_UNFINISHED = "\\ No newline at end of file\n"
_REMAKE = "pull the host's file, edit it, and make the diff again with `gpubench diff`"


class Hunk(NamedTuple):
    where: str  # the diff's file and line
    start: int  # the index of its first line, in the file that it was made from
    lines: tuple[tuple[str, str], ...]  # each one's sign, and its text with its ending

    def side(self, sign: str) -> list[str]:
        return [_visible(text) for own, text in self.lines if own in (" ", sign)]


class FileDiff(NamedTuple):
    where: str
    old: Optional[str]  # None for a file that it creates
    new: Optional[str]  # None for one that it deletes
    hunks: tuple[Hunk, ...] = ()


def unified(old_name: str, new_name: str, old: bytes, new: bytes) -> str:
    lines = difflib.unified_diff(_lines(old), _lines(new), old_name, new_name)
    return "".join(x if x.endswith("\n") else f"{x}\n{_UNFINISHED}" for x in lines)


def parse(text: str, name: str) -> list[FileDiff]:
    """Text around the diffs, such as a commit's message, is passed over."""
    lines, at = _lines(os.fsencode(text).removeprefix(codecs.BOM_UTF8)), 0
    files: list[FileDiff] = []
    announced = False  # git has named a file, whose --- and +++ lines may yet come
    while at < len(lines):
        line, where = _bare(lines[at]), f"{name}:{at + 1}"
        if git := _GIT.fullmatch(line):
            files.append(FileDiff(where, _path(git[1]), _path(git[1])))
            announced = True
        elif announced and line.startswith("rename from "):
            files[-1] = files[-1]._replace(old=_path(line.removeprefix("rename from ")))
        elif announced and line.startswith("rename to "):
            files[-1] = files[-1]._replace(new=_path(line.removeprefix("rename to ")))
        elif announced and line.startswith("new file mode "):
            files[-1] = files[-1]._replace(old=None)
        elif announced and line.startswith("deleted file mode "):
            files[-1] = files[-1]._replace(new=None)
        elif re.match(r"GIT binary patch|Binary files .* differ|copy from |Only in .*: ", line):
            fix = "make it of text files only, with `diff -Nur` or without git's --find-copies"
            raise BadInput(
                "this diff leaves out a file's text", where=where, evidence=line, fix=fix
            )
        elif _is_header(lines, at):
            old, new = (_path(_bare(header)[4:]) for header in lines[at : at + 2])
            renamed = False
            if announced:
                announcement = files.pop()
                where, renamed = announcement.where, announcement.old != announcement.new
            # The first name of `diff -u x.py.orig x.py` is not the file's.
            files.append(FileDiff(where, old and (old if renamed else new or old), new))
            announced, at = False, at + 1
        elif line.startswith("@@") and files:
            hunk, at = _hunk(lines, at, name)
            files[-1] = files[-1]._replace(hunks=(*files[-1].hunks, hunk))
            continue
        elif line.startswith("@@"):
            raise BadInput("this hunk has no --- and +++ lines that name its file", where=where)
        at += 1
    if not (changes := [file for file in files if file.hunks or file.old != file.new]):
        fix = "make one with `gpubench diff`, `git diff` or `diff -u`, and save it as UTF-8"
        raise BadInput("this is not a unified diff, or it changes nothing", where=name, fix=fix)
    return changes


def apply(file: FileDiff, content: bytes) -> bytes:
    """A hunk may have moved, but each of its lines must be there. Line endings stay the file's."""
    lines, result, done, shift = _lines(content), [], 0, 0
    bare = list(map(_visible, lines))
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    for hunk in file.hunks:
        if not (places := _places(hunk.side("-"), bare, hunk.start + shift, done)):
            raise _misfit(file, hunk, bare)
        at, *others = places
        if others:
            raise BadInput(
                f"this hunk has moved, and fits several places in {file.old}",
                where=hunk.where,
                evidence=f"lines {', '.join(str(n + 1) for n in places[:10])}",
                fix=_REMAKE,
            )
        result += lines[done:at]
        shift, done = at - hunk.start, at
        for sign, text in hunk.lines:
            if sign == " ":
                result.append(lines[done])
            elif sign == "+":
                result.append(_bare(text) + (ending if text.endswith("\n") else ""))
            done += sign != "+"
    result += lines[done:]
    whole = [line if line.endswith("\n") else line + ending for line in result[:-1]]
    return os.fsencode("".join(whole + result[-1:]))


def _hunk(lines: list[str], at: int, name: str) -> tuple[Hunk, int]:
    """With the index of the line after it. Wrong counts would drop a change in silence."""
    where, header = f"{name}:{at + 1}", _HUNK.match(lines[at])
    miscounted = BadInput(
        "this hunk does not have the lines that its @@ line counts", where=where, fix=_REMAKE
    )
    if not header:
        raise miscounted
    old, new = (int(count or 1) for count in header.group(2, 3))
    start, at = int(header[1]) - bool(old), at + 1
    body: list[tuple[str, str]] = []
    while old or new or "".join(lines[at : at + 1]).startswith("\\"):
        # Editors strip the space of an empty line of context, and such lines at the file's end.
        line = lines[at] if at < len(lines) and _bare(lines[at]) else " \n"
        sign, at = line[0], at + 1
        if sign == "\\" and body:
            body[-1] = (body[-1][0], _bare(body[-1][1]))
            continue
        old, new = old - (sign in " -"), new - (sign in " +")
        if sign not in " -+" or min(old, new) < 0:
            raise miscounted
        body.append((sign, _bare(line[1:]) + "\n"))
    following = next((n for n in range(at, len(lines)) if lines[n].strip()), None)
    if following and lines[following][0] in " +-":
        is_signature = lines[following].rstrip() == "--"  # of `git format-patch`
        if not (is_signature or _is_header(lines, following)):
            raise miscounted
    return Hunk(where, start, tuple(body)), at


def _is_header(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _path(text: str) -> Optional[str]:
    name, _, date = text.partition("\t")
    if name.startswith('"'):  # git writes an unusual name as C would
        name = os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    if name.strip() == NO_FILE or re.match(r"1970-01-01 \S+:00\.0+ |1969-12-31", date):  # diff -N
        return None
    return re.sub(r"^[ab]/", "", name.rstrip())


def _places(wanted: list[str], lines: list[str], expected: int, earliest: int) -> list[int]:
    """Only the expected one, if that fits. Lines that are added without context can go no other."""
    places = range(earliest, len(lines) - len(wanted) + 1)
    found = [at for at in places if lines[at : at + len(wanted)] == wanted]
    return [expected] if expected in found else found if wanted else []


def _misfit(file: FileDiff, hunk: Hunk, lines: list[str]) -> BadInput:
    what, wanted = f"this hunk does not apply to {file.old or file.new}", hunk.side("-")
    if hunk.side("+") and _places(hunk.side("+"), lines, hunk.start, 0):
        fix = "leave the patch out; if it was pushed, `gpubench push --revert` undoes that"
        return BadInput(f"{what}, which has the change already", where=hunk.where, fix=fix)
    match = difflib.SequenceMatcher(None, wanted, lines, autojunk=False).find_longest_match()
    start = max(0, match.b - match.a if match.size else hunk.start)
    pairs = enumerate(zip(wanted, lines[start:]), start + 1)
    differences = (f"line {n} should be: {a}\nbut it is: {b}" for n, (a, b) in pairs if a != b)
    evidence = next(differences, f"the file has {len(lines)} lines")
    return BadInput(what, where=hunk.where, evidence=evidence, fix=_REMAKE)


def _lines(content: bytes) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", os.fsdecode(content))


def _visible(line: str) -> str:
    """Editors trim the ends of a diff's lines."""
    return line.rstrip(" \t\r\n")


def _bare(line: str) -> str:
    return line.removesuffix("\n").rstrip("\r")
