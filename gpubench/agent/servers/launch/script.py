"""The bash script that starts a server. Everything of the user's is quoted here, and only here."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.environment import allocated_gpus, preamble
from gpubench.agent.servers.containers import stubs
from gpubench.agent.servers.patching.overlay import Overlay
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.places import cwd_of, plugins_of, snapshot_of, workspace_of
from gpubench.contract.recipe import Value
from gpubench.contract.server_state import Launch, ServerPlan
from gpubench.contract.site import VISIBLE_DEVICES, host_path


def for_launch(launch: Launch, folder: ServerFolder) -> str:
    """A group's is only for reading: the scripts of its members, one after another."""
    return "\n".join(
        _for_part(part.plan, part.gpus, ServerFolder(part.plan.recipe.name, folder.number))
        for part in launch.parts
    )


def _for_part(plan: ServerPlan, gpus: Mapping[str, int], folder: ServerFolder) -> str:
    recipe = plan.recipe
    lines = [
        "#!/usr/bin/env bash",
        f"# {recipe.name}, launch {folder.number}. Run by hand, it starts the server unsupervised.",
        *preamble(plan.site),
    ]
    if recipe.secrets:
        reading = "while IFS= read -rd '' pair; do declare \"$pair\"; done"
        lines.append(f"{reading} <{shlex.quote(str(folder.secrets))} || exit")
    lines += [
        f"export {name}={_word(value)}" for name, value in variables(plan, gpus, folder).items()
    ]
    workspace = workspace_of(plan).root
    if plugins := ":".join(map(str, plugins_of(plan, workspace))):
        lines.append(f'export PYTHONPATH={shlex.quote(plugins)}"${{PYTHONPATH:+:$PYTHONPATH}}"')
    if recipe.patches:
        lines += Overlay(folder).exports()
    lines.append(stubs.path_line(folder.path))
    lines.append(f"cd {shlex.quote(str(cwd_of(plan, workspace)))} || exit")
    words = stubs.in_place_of_full_paths(program(plan, workspace), folder.path)
    command = f"exec {shlex.join(words)}"
    for value in recipe.args:
        command += " \\\n  " if value.text.startswith("--") and not value.secret else " "
        command += _word(value)
    return "\n".join([*lines, command, ""])


def variables(plan: ServerPlan, gpus: Mapping[str, int], folder: ServerFolder) -> dict[str, Value]:
    recipe = plan.recipe
    ours = {"PYTHONUNBUFFERED": "1", "GPUBENCH_OUT": str(folder.out)}
    if recipe.port:
        ours["GPUBENCH_PORT"] = str(recipe.port)
    if plan.library:
        ours["GPUBENCH_LIB"] = str(folder.library)
    if (allocated := allocated_gpus()) is not None:  # whatever `setup` exports
        ours[VISIBLE_DEVICES] = ",".join(plan.share_of(allocated.split(",")))
    elif plan.site.on_slurm:
        pass  # Slurm has yet to choose, or leaves the whole node to it
    elif recipe.gpus is not None and recipe.traits.reads_gpu_numbers:
        ours["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # which is nvidia-smi's
        ours[VISIBLE_DEVICES] = ",".join(map(str, gpus.values()))
    elif recipe.gpus is not None:
        ours[VISIBLE_DEVICES] = ",".join(gpus)
    return {**{name: Value(text) for name, text in ours.items()}, **recipe.env}


def program(plan: ServerPlan, tree: Optional[Path] = None) -> list[str]:
    """The words before the recipe's `args`, for that copy of its `tree` or else the snapshot."""
    recipe = plan.recipe
    if recipe.shell:
        return ["bash", "-c", recipe.shell, recipe.name]
    if recipe.script:
        path = script_path(plan, tree)
        if path.suffix == ".py":
            return [plan.site.interpreter, str(path)]
        return [str(path)] if os.access(script_path(plan), os.X_OK) else ["bash", str(path)]
    first, *rest = recipe.command
    if first == "python":
        return [plan.site.interpreter, *rest]
    return [str(host_path(first)) if first.startswith("~/") else first, *rest]


def script_path(plan: ServerPlan, tree: Optional[Path] = None) -> Path:
    return (tree or snapshot_of(plan).path) / os.path.expanduser(plan.recipe.script)


def _word(value: Value) -> str:
    return f'"${secrets.PREFIX}{value.text}"' if value.secret else shlex.quote(value.text)
