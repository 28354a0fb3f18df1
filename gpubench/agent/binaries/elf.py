"""As much of 64-bit little-endian ELF as host libraries and cubins need."""

import os
from collections.abc import Iterator
from functools import cached_property
from struct import Struct
from typing import Callable, NamedTuple

from gpubench.agent.binaries.span import Span, Unloadable, Unreadable

MAGIC = b"\x7fELF"
CUDA = 190
MACHINES = {21: "ppc64le", 62: "x86_64", 183: "aarch64"}

_HEADER = Struct("<4sBB2xB7xHHI8xQQI2xHHHHH")
_SECTION = Struct("<IIQ8xQQII16x")
_SYMBOL = Struct("<IBBHQ8x")
_RELOCATIONS = {4: Struct("<Q4xI8x"), 9: Struct("<Q4xI")}  # by the kind of section

_RELOCATABLE = 1
_SYMTAB, _NOTE, _DYNSYM = 2, 7, 11
_EXECUTABLE = 0x4
_FUNCTION, _KERNEL = 2, 0x10
_LONGEST_STRING = 1024
_ESCAPED = 0xFFFF  # the true number is in section 0


class ElfSection(NamedTuple):
    name: int
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class ElfSymbol(NamedTuple):
    name: str
    is_function: bool
    section: int
    value: int


class Elf:
    def __init__(self, span: Span) -> None:
        self._span = span
        header = span.unpack(_HEADER, 0, "the ELF header")
        if header[:3] != (MAGIC, 2, 1):
            raise Unloadable("foreign: not a 64-bit little-endian ELF file")
        self.abi: int = header[3]
        self.relocatable: bool = header[4] == _RELOCATABLE
        self.machine: int = header[5]
        self.version: int = header[6]
        self.flags: int = header[9]
        table, (width, count, names) = header[8], header[12:]
        span.part(header[7], header[10] * header[11], "the segment table")  # a cubin ends on it
        if not table:
            raise Unreadable("its section table has been stripped, so its GPU code cannot be found")
        if width != _SECTION.size:
            raise Unloadable(f"damaged: its sections are described in {width} bytes, not 64")
        if not count or names == _ESCAPED:
            first = ElfSection(*span.unpack(_SECTION, table, "the section table"))
            count, names = count or first.size, first.link if names == _ESCAPED else names
        self._table = span.read(table, count * width, "the section table")
        self._names: int = names

    @property
    def has_code(self) -> bool:
        """Looks at one byte a section, since a library has a million of them."""
        return any(flags & _EXECUTABLE for flags in set(self._table[8 :: _SECTION.size]))

    def named(self, *names: str) -> dict[str, list[Span]]:
        """The contents of the sections that have these names."""
        strings = self.content(self._names)
        found: dict[str, list[Span]] = {name: [] for name in names}
        for section in map(ElfSection._make, _SECTION.iter_unpack(self._table)):
            for name in names:
                if strings.startswith(name.encode() + b"\0", section.name):
                    found[name].append(self._span.part(section.offset, section.size, name))
        return found

    def notes(self) -> bytes:
        """The start of the first note, which is where ptxas names its release and its target."""
        section = next(self._of_kind(_NOTE), None)
        return self._content(section._replace(size=min(section.size, 1024))) if section else b""

    def number_of(self, name: str) -> int:
        """Of the section that has this name; 0 if none has."""
        strings, wanted = self.content(self._names), name.encode() + b"\0"
        sections = enumerate(_SECTION.iter_unpack(self._table))
        return next((n for n, section in sections if strings.startswith(wanted, section[0])), 0)

    def content(self, number: int) -> bytes:
        return self._content(self._section(number))

    def size_of(self, name: str) -> int:
        """Of the section that has this name; 0 if none has."""
        return self._section(number).size if (number := self.number_of(name)) else 0

    def symbol_name(self, number: int) -> str:
        return self._symbol(next(self._of_kind(_SYMTAB)), number, len(self.symbol_names)).name

    def functions(self) -> list[str]:
        return list(self._symbols(_SYMTAB, lambda info, other: info & 15 == _FUNCTION))

    def kernel_sections(self) -> dict[str, int]:
        """The number of the section that has each kernel's code."""
        return self._symbols(
            _SYMTAB, lambda info, other: info & 15 == _FUNCTION and other & _KERNEL
        )

    def references(self, number: int) -> dict[int, ElfSymbol]:
        """The symbols whose addresses the loader writes into a section, by their offsets in it."""
        found = {}
        for section in self._relocations.get(number, ()):
            layout = _RELOCATIONS[section.kind]
            for offset, symbol in layout.iter_unpack(self._entries(section, layout)):
                found[offset] = self._symbol(self._section(section.link), symbol)
        return found

    def string(self, symbol: ElfSymbol) -> str:
        """The text that a symbol points to."""
        section = self._section(symbol.section)
        size = max(0, min(_LONGEST_STRING, section.size - symbol.value))
        data = self._span.read(section.offset + symbol.value, size, "a string")
        return data.partition(b"\0")[0].decode(errors="replace")

    @cached_property
    def symbol_names(self) -> bytes:
        section = next(self._of_kind(_SYMTAB), None)
        return self.content(section.link) if section else b""

    def exported(self) -> list[str]:
        """What another file can link to."""
        if self.relocatable:
            return list(self._symbols(_SYMTAB, lambda info, other: info >> 4))
        return list(self._symbols(_DYNSYM, lambda info, other: info >> 4 and other & 3 in (0, 3)))

    @cached_property
    def _relocations(self) -> dict[int, list[ElfSection]]:
        found: dict[int, list[ElfSection]] = {}
        for kind in _RELOCATIONS:
            for section in self._of_kind(kind):
                found.setdefault(section.info, []).append(section)
        return found

    def _symbol(self, table: ElfSection, number: int, longest: int = _LONGEST_STRING) -> ElfSymbol:
        entries = self._span.part(table.offset, table.size, "the symbols")
        start, info, _, section, value = entries.unpack(_SYMBOL, number * _SYMBOL.size, "a symbol")
        name = self.symbol_names[start : start + longest].partition(b"\0")[0]
        return ElfSymbol(os.fsdecode(name), info & 15 == _FUNCTION, section, value)

    def _symbols(self, kind: int, wanted: Callable[[int, int], int]) -> dict[str, int]:
        """Their names, each with the number of its section."""
        section = next(self._of_kind(kind), None)
        if section is None:
            return {}
        table = self._entries(section, _SYMBOL)
        strings = self.content(section.link)
        starts = {
            start: defined
            for start, info, other, defined, _ in _SYMBOL.iter_unpack(table)
            if defined and wanted(info, other)
        }
        names, room = {}, 16 * len(strings)  # names may share their ends, but not without limit
        for start in sorted(starts):
            end = strings.find(b"\0", start)
            room -= end - start
            if end < 0 or room < 0:
                raise Unloadable("damaged: a symbol's name has no end")
            names[os.fsdecode(strings[start:end])] = starts[start]
        return names

    def _of_kind(self, kind: int) -> Iterator[ElfSection]:
        kinds, number = self._table[4 :: _SECTION.size], -1
        while (number := kinds.find(kind, number + 1)) >= 0:
            if (section := self._section(number)).kind == kind:
                yield section

    def _section(self, number: int) -> ElfSection:
        if number >= len(self._table) // _SECTION.size:
            raise Unloadable(f"damaged: it refers to a section {number} that it does not have")
        return ElfSection(*_SECTION.unpack_from(self._table, number * _SECTION.size))

    def _entries(self, section: ElfSection, layout: Struct) -> bytes:
        return self._content(section._replace(size=section.size - section.size % layout.size))

    def _content(self, section: ElfSection) -> bytes:
        return self._span.read(section.offset, section.size, "a section")
