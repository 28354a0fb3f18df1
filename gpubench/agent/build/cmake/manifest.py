"""Turns the ninja files that CMake wrote into the one that gpubench builds from.

Each command goes through step.sh, and each compile gets the host's architectures and the target's
flags. CMake has no setting for either that a project cannot override, and many do.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubench.contract.arch import Arch

_RULES = "CMakeFiles/rules.ninja"
CMAKES_OWN = ("build.ninja", _RULES)
STEP_SCRIPT = ".gpubench/step.sh"
THROUGH_STEP = re.compile(r'test "\$GPUBENCH_TRACE" \|\| \{ .*? exit; \}; ')

# A `rule` or a `build` statement, with its indented variables.
_STATEMENT = re.compile(r"^(?:rule (\S+)|build (?:\$.|[^:$\n])*: (\S+).*)\n(?:  .*\n)*", re.M)
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\S)+""")
_ARCH_OPTION = re.compile(
    r"""["']?(?:-arch|-gencode|-code|--gpu-architecture|--generate-code|--gpu-code)(=|["']?$)"""
)
_FOR_HOST_CODE = {"-g": "-g", "-G": "-O0"}


class Additions(NamedTuple):
    archs: Sequence[Arch]  # none: the project's own stay
    nvcc_flags: Sequence[str]  # without the macros
    macros: Mapping[str, str]


def rewritten(build: str, rules: str, additions: Additions) -> str:
    def statement(found: re.Match[str]) -> str:
        head, *lines = found[0].splitlines()
        pairs = (line[2:].partition(" = ") for line in lines)
        values = {name: value for name, _, value in pairs}
        if found[1]:
            values["command"] = _through_step(found[1]) + values["command"]
        else:
            _adjust(found[2], values, additions)
        return "\n".join([head, *(f"  {name} = {value}" for name, value in values.items()), ""])

    return _STATEMENT.sub(statement, build.replace(f"include {_RULES}\n", rules))


def _through_step(rule: str) -> str:
    kind = "compile $in" if "_COMPILER__" in rule else "link" if "_LINKER__" in rule else "make"
    return f'test "$$GPUBENCH_TRACE" || {{ sh {STEP_SCRIPT} {kind} $out; exit; }}; '


def _adjust(rule: str, values: dict[str, str], additions: Additions) -> None:
    """Rules have names such as CUDA_COMPILER__engine_Release."""
    kind = rule.partition("__")[0]
    if kind == "CUDA_COMPILER":
        added = [*_own_archs(values, additions.archs), *additions.nvcc_flags, "-Xptxas=-v"]
    elif kind.startswith("CUDA_") and kind.endswith("_DEVICE_LINKER"):
        _append(values, "LANGUAGE_COMPILE_FLAGS", _own_archs(values, additions.archs))
        return
    elif kind in ("C_COMPILER", "CXX_COMPILER"):
        # A build for a debugger is one throughout.
        added = [_FOR_HOST_CODE[flag] for flag in additions.nvcc_flags if flag in _FOR_HOST_CODE]
    else:
        return
    # With no build type nothing would be optimised, and Release would turn the tests' asserts off.
    chosen = re.search(r"(^| )-[OG]", " ".join([values.get("FLAGS", ""), *added]))
    if rule.endswith("_") and not chosen:
        added.insert(0, "-O3")
    for name, value in additions.macros.items():
        own = re.compile(rf"""["']?-D["']?{name}\b""")
        for key in values.keys() & {"DEFINES", "FLAGS"}:
            values[key] = " ".join(w for w in _WORD.findall(values[key]) if not own.match(w))
        added.append(f"-D{name}=" + (value.replace(",", "\\,") if "CUDA" in kind else value))
    _append(values, "FLAGS", added)


def _append(values: dict[str, str], key: str, flags: Sequence[str]) -> None:
    values[key] = f"{values.get(key, '')} {shlex.join(flags).replace('$', '$$')}".strip()


def _own_archs(values: dict[str, str], archs: Sequence[Arch]) -> list[str]:
    """Takes the project's architectures out of a statement's flags, and returns ours."""
    taken: list[str] = []
    for key in [key for key in values if key.endswith("FLAGS")] if archs else ():
        kept, words = [], iter(_WORD.findall(values[key]))
        for word in words:
            if option := _ARCH_OPTION.match(word):
                taken.append(word if option[1] == "=" else next(words, ""))
            else:
                kept.append(word)
        values[key] = " ".join(kept)
    asked, flags = " ".join(taken), []
    for arch in archs:
        # A project that asks for sm_90a needs it, and a card of sm_90 runs it.
        if special := re.search(rf"_{arch.number}([af])\b", asked):
            arch = arch._replace(suffix=arch.suffix or special[1])
        flags.append(arch.gencode.replace("=sm_", "=lto_") if "lto_" in asked else arch.gencode)
    return flags
