"""Checks that what a recipe names exists on the host, before ten minutes go into finding out."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from gpubench.agent.process import commands
from gpubench.agent.servers.launch import script
from gpubench.agent.servers.store.places import cwd_of, plugins_of, snapshot_of
from gpubench.contract.errors import HostError
from gpubench.contract.server_state import ServerPlan

_FIND_MODULE = "import importlib.util as u, sys; sys.exit(0 if u.find_spec(sys.argv[1]) else 86)"


def check(plan: ServerPlan, env: Mapping[str, str]) -> None:
    """What lies in a snapshot that does not exist yet, as in a dry run, is passed over."""
    recipe = plan.recipe
    if not os.path.exists("/proc/self/stat"):
        raise HostError("servers need a Linux host", where=plan.site.name)
    models = filter(None, map(recipe.argument, recipe.traits.model_arguments))
    paths = [
        (cwd_of(plan), "`cwd`"),
        *([(script.script_path(plan), "`script`")] if recipe.script else []),
        *((cwd_of(plan) / os.path.expanduser(path), "`requires`") for path in recipe.requires),
        *((folder, "`plugins`") for folder in plugins_of(plan)),
        *(
            (cwd_of(plan) / m.text, "its model")
            for m in models
            if m.text.startswith(("/", "./", "~"))
        ),
    ]
    for path, role in paths:
        if _knowable(plan, path) and not path.exists():
            raise _missing(plan, path, role)
    if cwd_of(plan).is_file():
        raise HostError(f"{recipe.name}'s `cwd` is not a folder", where=str(cwd_of(plan)))
    program = script.program(plan)
    path = cwd_of(plan) / program[0]
    if "/" in program[0] and not _knowable(plan, path):
        return
    if not shutil.which(str(path) if "/" in program[0] else program[0], path=env["PATH"]):
        raise HostError(
            f"{recipe.name}'s program, {program[0]}, "
            + ("cannot be executed" if path.exists() else "is not on the host"),
            where=plan.site.name,
            evidence="" if "/" in program[0] else f"PATH={env['PATH']}",
            fix="install it, or correct `command` or `python`, or the host's `setup`",
        )
    if program[:2] == [plan.site.interpreter, "-m"] and program[2:] and cwd_of(plan).is_dir():
        _check_module(plan, program[2].partition(".")[0], env)


def _knowable(plan: ServerPlan, path: Path) -> bool:
    return snapshot_of(plan).path.exists() or not path.is_relative_to(snapshot_of(plan).path)


def _missing(plan: ServerPlan, path: Path, role: str) -> HostError:
    name, fix = str(path), f"put it on the host, or correct {plan.recipe.file}"
    if path.is_relative_to(snapshot_of(plan).path):
        name = str(path.relative_to(snapshot_of(plan).path))
        fix = "servers run in a copy of the synced files; give anything else its full path"
        fix = "write it in full: nothing expands ~ in `args`" if name.startswith("~") else fix
    what = f"{plan.recipe.name} needs {name} ({role}), which does not exist"
    return HostError(what, where=plan.site.name, fix=fix)


def _check_module(plan: ServerPlan, module: str, env: Mapping[str, str]) -> None:
    """Finds it without importing it, which can take a minute."""
    command = [plan.site.interpreter, "-c", _FIND_MODULE, module]
    try:
        found = commands.run(command, env, cwd=cwd_of(plan))
    except TimeoutError:
        return
    if found.returncode == 86:
        raise HostError(
            f"{plan.site.interpreter} has no module {module}",
            where=plan.site.name,
            fix="set `python`, in the recipe or on the host, to the environment that has it",
        )
