"""C++ names as their authors wrote them, by c++filt or else by the C++ runtime.

Either runs in a process of its own, because a damaged name can crash or stall a demangler.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from gpubench.agent.process import commands
from gpubench.contract.build import Kernel

_BATCH, _TIMEOUT_S = 2000, 15
_MANGLED = re.compile(r"_Z[\w$.]+", re.ASCII)
_COMPONENT = re.compile(r"L?(\d{1,4})")

_BY_RUNTIME = """
import ctypes, sys
demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
demangle.restype = ctypes.c_char_p
for name in sys.stdin.buffer.read().split():
    sys.stdout.buffer.write((demangle(name, None, None, None) or name) + b"\\n")
"""
# Both give up on names of over 1,024 characters, as CUTLASS's are; only c++filt can be told not to.
_IN_FULL = (("c++filt", "--no-recurse-limit"), (sys.executable, "-IS", "-c", _BY_RUNTIME))
_SHORT = (("c++filt", "--no-recurse-limit", "-p"), ("c++filt", "-p"))  # before binutils 2.32


def demangled(names: Iterable[str], env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each name, with its readable form."""
    for name, found in _through(_IN_FULL, sorted(names), env):
        yield name, _outline(name) if found == name else found


def short_names(names: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """As tables show kernels, without their parameters. Without c++filt they stay mangled."""
    found = _through(_SHORT, names, env)
    return [short.replace("(anonymous namespace)::", "") for _, short in found]


def with_short_names(kernels: Sequence[Kernel], env: Mapping[str, str]) -> tuple[Kernel, ...]:
    names = short_names([kernel.name for kernel in kernels], env)
    return tuple(kernel._replace(name=name) for kernel, name in zip(kernels, names))


def _through(
    demanglers: Sequence[Sequence[str]], names: Sequence[str], env: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Each name, with what the first of these commands that works makes of it."""
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        mangled = list(filter(_MANGLED.fullmatch, batch))
        attempts = (_filtered(command, mangled, env) for command in demanglers if mangled)
        readable = dict(zip(mangled, next(filter(None, attempts), ())))
        yield from ((name, readable.get(name, name)) for name in batch)


def _filtered(
    command: Sequence[str], names: Sequence[str], env: Mapping[str, str]
) -> Optional[list[str]]:
    text = "".join(f"{name}\n" for name in names)
    lines = commands.output_of(command, env, timeout_s=_TIMEOUT_S, input=text).splitlines()
    return lines if len(lines) == len(names) else None


def _outline(name: str) -> str:
    """The namespaces and the name, which are plain to see in a mangled one."""
    parts, at = [], 3 if name.startswith("_ZN") else 2
    while name.startswith("_Z") and (length := _COMPONENT.match(name, at)):
        at = length.end() + int(length[1])
        parts.append(name[length.end() : at])
        if not name.startswith("_ZN"):
            break
    if not parts or at > len(name):
        return name
    return "::".join(parts) + ("<...>" if name.startswith("I", at) else "")
