"""Listing a host's files, and sending them to the laptop."""

import re
from typing import NamedTuple, Optional

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.codec import event
from gpubench.contract.site import Site


class Search(NamedTuple):
    site: Site
    patterns: tuple[str, ...]  # paths, globs or `package:path`; relative ones start at `dir`


class HostFile(NamedTuple):
    path: str  # absolute
    name: str  # from `dir` or from above its package; else from where the pattern's matches differ
    size: int
    executable: bool = False
    in_package: str = ""  # as `package:path`
    elsewhere: bool = False  # in neither `dir` nor a package


class Found(NamedTuple):
    files: tuple[HostFile, ...]
    passed_over: tuple[str, ...] = ()  # what is neither a file nor a folder to enter
    unreadable: tuple[str, ...] = ()  # folders, each with the reason


class Content(NamedTuple):
    size: int = 0
    digest: str = ""  # SHA-256


class WantedFile(NamedTuple):
    path: str
    begun: Optional[Content] = None  # the start that the laptop has from an earlier attempt
    known: tuple[Content, ...] = ()  # whole contents that need not be sent


class Chunk(NamedTuple):
    """Of the file at position `file` in the request. The last one has a digest, or an error."""

    file: int
    offset: int = 0
    data: Optional[bytes] = None  # none after an error, or if the laptop knows the content
    digest: str = ""  # the whole file's SHA-256
    error: str = ""


@event
class Chunks(NamedTuple):
    """Small files travel together."""

    chunks: tuple[Chunk, ...]


PACKAGE_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


def split_package(target: str) -> Optional[tuple[str, str]]:
    name, colon, inside = target.partition(":")
    return (name, inside) if colon and PACKAGE_NAME.fullmatch(name) else None


FIND_FILES = Call("hostfiles.sending:search", Search, Found)
SEND_FILES = Call("hostfiles.sending:send", tuple[WantedFile, ...], NOTHING)
