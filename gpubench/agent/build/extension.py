"""Builds a Python extension in place, with its own setup.py."""

import os
import re
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build import defines, nvcc_output
from gpubench.agent.build.builder import default_jobs
from gpubench.agent.build.cache import reason_for
from gpubench.agent.build.inputs import FILE, LISTING, Inputs, status_of
from gpubench.agent.build.nvcc import explained
from gpubench.agent.build.traced import OWN, TracedBuild
from gpubench.contract.build import HEADER_SUFFIXES, SOURCE_SUFFIXES, Kernel
from gpubench.contract.errors import Failed
from gpubench.contract.events import Progress
from gpubench.contract.manifest import key_of
from gpubench.storage import stored
from gpubench.storage.removal import discard

# ninja follows an edit to one of these by itself.
_FOLLOWED = SOURCE_SUFFIXES + HEADER_SUFFIXES
# The line with which ninja or setuptools starts a compile's output.
_COMPILE = re.compile(r"^(?:\[\d+/\d+\] )?\S.* -c (.+?) -o .*\n", re.M)
_CHATTER = re.compile(
    r"running \w+|building '|creating |copying |Emitting |Compiling |Using |ninja:|FAILED: "
)
_PYTHON_FRAMES = re.compile(r"^Traceback \(most recent call last\):\n.*", re.M | re.S)


class _LastBuild(NamedTuple):
    settings: str = ""  # empty unless its inputs are known
    inputs: dict[str, str] = {}  # noqa: RUF012
    modules: dict[str, str] = {}  # noqa: RUF012 - the state of each, as an input
    kernels: dict[str, tuple[Kernel, ...]] = {}  # noqa: RUF012 - by source


def build_extension(build: TracedBuild) -> dict[str, Path]:
    """Returns its modules, by file name."""
    target, record = build.target, build.folder / OWN / "extension.json"
    build.env |= _variables(build)
    build.env.pop("TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES", None)
    # Many a setup.py leaves its kernels out where it sees no card.
    has_driver = os.path.exists("/dev/nvidiactl")
    settings = key_of(target.extension, target.flags, build.job.site.interpreter, has_driver)
    last, inputs = stored.load_cached(record, _LastBuild), build.inputs()
    if reason := _reason(build, last, settings, inputs):
        last = _run(build, record, _reusable(last, settings, inputs), settings, reason)
    else:
        assert last
        inputs.save()
        build.report("make", target.name, kernels=_kernels(last))
    paths = (build.root / each.removeprefix(f"{FILE} ") for each in last.modules)
    return {path.name: path for path in paths}


def _variables(build: TracedBuild) -> dict[str, str]:
    env, given = build.env, build.target.defines
    flags = [env.get("NVCC_APPEND_FLAGS", ""), *defines.without(build.target.flags, given)]
    for_nvcc = {"NVCC_APPEND_FLAGS": " ".join([*flags, "-Xptxas=-v"]).strip()}
    macros = shlex.join(f"-D{name}={value}" for name, value in given.items())
    return {
        **for_nvcc,
        **defines.for_own_build(for_nvcc, given),
        "CPPFLAGS": f"{env.get('CPPFLAGS', '')} {macros}".strip(),
        "MAX_JOBS": str(build.settings.jobs or env.get("MAX_JOBS") or default_jobs()),
    }


def _reason(build: TracedBuild, last: Optional[_LastBuild], settings: str, inputs: Inputs) -> str:
    if last is None:
        return "asked for" if build.settings.rebuild else "first build"
    if last.settings != settings:
        return "flags or Python changed" if last.settings else "not cached last time"
    built = last.modules and inputs.unchanged(last.modules)
    return reason_for(*inputs.changes(_decisive(last.inputs))) or (
        "" if built else "its modules are not known to be current"
    )


def _decisive(states: Mapping[str, str]) -> dict[str, str]:
    return {each: state for each, state in states.items() if each != "variable MAX_JOBS"}


def _reusable(last: Optional[_LastBuild], settings: str, inputs: Inputs) -> _LastBuild:
    """What is known of the objects, if setup.py can be left to choose which to compile again."""
    if last is None or last.settings != settings:
        return _LastBuild()
    states = _decisive(last.inputs)
    for each in [each for each in states if not inputs.unchanged({each: states[each]})]:
        aspect, name = each.split(" ", 1)
        if aspect == FILE and states[each] and inputs.in_tree(name) and name.endswith(_FOLLOWED):
            states[each] = inputs.file_state(name)
        elif aspect == LISTING and not name.startswith("/"):
            del states[each]  # setup.py lists it again
        else:
            return _LastBuild()
    return _LastBuild(settings, states, kernels=last.kernels)


def _run(
    build: TracedBuild, record: Path, kept: _LastBuild, settings: str, reason: str
) -> _LastBuild:
    job, name, source = build.job, build.target.name, build.root / build.target.extension
    job.emit(Progress(f"building {name}"))
    started = time.monotonic()
    # A module that setup.py has stopped making must not be imported.
    for made in build.folder.parent.glob("*/modules/**/*.so"):
        for module in _untracked(build, source, made.name):
            module.unlink()
    discard(build.folder / "modules")
    if not kept.settings:
        discard(build.folder / "objects")
    stored.save(record, _LastBuild())
    command = [job.site.interpreter, "setup.py", "build_ext", "--inplace", "--force"]
    command += [f"--build-temp={build.folder}/objects", f"--build-lib={build.folder}/modules"]
    status, said, seen = build.run(command, source, may_connect=r"python.*|git.*")
    kernels, messages = _read(build, said)
    if status:
        # After a compiler's message, Python's own account of the failure adds nothing.
        brief = _PYTHON_FRAMES.sub("", messages) if "FAILED: " in said else messages
        raise explained(job, build.toolchain, f"{name} does not build", brief.strip()[-8000:])
    inputs = build.inputs()
    made_names = {made.name for made in build.folder.glob("modules/**/*.so")}
    paths = [str(path) for each in made_names for path in _untracked(build, source, each)]
    if not paths:
        fix = "it needs `ext_modules`; and a module that was built on the laptop must not be synced"
        raise Failed(f"the setup.py of {name} built no module", evidence=messages, fix=fix)
    modules = {f"{FILE} {inputs.name(p)}": inputs.content(p, status_of(p)) for p in paths}
    earlier = {path: each for path, each in kept.kernels.items() if path in build.manifest}
    states = {**kept.inputs, **seen.inputs}
    last = _LastBuild("" if seen.not_cached else settings, states, modules, earlier | kernels)
    stored.save(record, last)
    build.report(
        "make",
        name,
        reason=reason,
        seconds=time.monotonic() - started,
        kernels=_kernels(last),
        warnings=messages,
        not_cached=seen.not_cached,
    )
    return last


def _untracked(build: TracedBuild, source: Path, name: str) -> list[Path]:
    found = (Path(folder, name) for folder, _, names in os.walk(source) if name in names)
    return [path for path in found if str(path.relative_to(build.root)) not in build.manifest]


def _read(build: TracedBuild, said: str) -> tuple[dict[str, tuple[Kernel, ...]], str]:
    """The kernels of each source that was compiled, and the messages."""
    first, *parts = _COMPILE.split(said)
    kernels, texts = {}, [first]
    for path, output in zip(parts[::2], parts[1::2]):
        source = build.root / build.target.extension / path.strip("'")
        found, text = nvcc_output.resources(output, build.job.env)
        kernels[os.path.relpath(source, build.root)] = found
        texts.append(text)
    lines = (line for line in "\n".join(texts).splitlines() if not _CHATTER.match(line))
    return kernels, "\n".join(line for line in lines if line and " -shared " not in line)


def _kernels(last: _LastBuild) -> tuple[Kernel, ...]:
    return tuple(kernel for kernels in last.kernels.values() for kernel in kernels)
