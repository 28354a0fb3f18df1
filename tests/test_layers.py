"""The rules of docs/architecture.md, held against the source."""

import ast
import functools
import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import gpubench
from gpubench.contract.engines import ENGINES
from gpubench.contract.package import PARTS

PACKAGE = Path(gpubench.__file__).parent
SHARED = {"contract", "storage"}
MAY_IMPORT = {
    "contract": set(),
    "storage": {"contract"},
    "harness": set(),
    "agent": SHARED,
    "transport": {"contract"},
    "results": SHARED,
    "config": {*SHARED, "transport"},
    "workflows": {*SHARED, "transport", "results", "config"},
    "render": {"contract", "results", "workflows"},
    "cli": {"contract", "results", "config", "workflows", "render"},
}
# By dotted name below `gpubench`.
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for layer in MAY_IMPORT
    for path in (PACKAGE / layer).rglob("*.py")
}


def within(name, *places):
    return any(f"{name}.".startswith(f"{place}.") for place in places)


@functools.cache
def imports(module):
    """The full name of each thing that it imports, inside functions too."""
    found = set()
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def own_imports(module):
    names = (name.removeprefix("gpubench.") for name in imports(module) if within(name, "gpubench"))
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} - {""}


@functools.cache
def mentions(module):
    """What it imports, and its dotted expressions such as `os.kill` and `.absolute`."""
    dotted = [node for node in ast.walk(MODULES[module]) if isinstance(node, ast.Attribute)]
    return imports(module) | {ast.unparse(n) for n in dotted} | {f".{n.attr}" for n in dotted}


def users_of(*names):
    return {module for module in MODULES if mentions(module).intersection(names)}


def test_every_folder_of_the_package_is_a_known_layer():
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert folders == set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = {layer, *MAY_IMPORT[layer]}
    used = {(m, other) for m in MODULES if within(m, layer) for other in own_imports(m)}
    assert [(m, other) for m, other in used if not within(other, *allowed)] == []


def test_no_modules_and_no_folders_import_each_other_in_a_circle():
    """An import counts between the two files or folders at which the paths part."""
    graph = defaultdict(set)
    for module in MODULES:
        for other in own_imports(module):
            here, there = module.split("."), other.split(".")
            shared = next(
                (n for n, (a, b) in enumerate(zip(here, there, strict=False)) if a != b), None
            )
            if shared is not None:
                graph[".".join(here[: shared + 1])].add(".".join(there[: shared + 1]))
    assert "agent.jobs" in graph["agent.servers"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which names the circle


@pytest.mark.parametrize("layer", ["agent", *sorted(SHARED)])
def test_what_runs_on_a_host_is_sent_there_and_needs_only_the_standard_library(layer):
    used = {name.partition(".")[0] for m in MODULES if within(m, layer) for name in imports(m)}
    assert used - sys.stdlib_module_names == {"gpubench"}
    assert layer in PARTS


def test_only_the_process_folder_starts_and_signals_processes():
    users = users_of("subprocess.run", "subprocess.Popen", "os.kill", "os.killpg", "os.system")
    assert {module for module in users if within(module, "agent")} == {
        "agent.process.commands",
        "agent.process.helpers",
        "agent.process.programs",
        "agent.process.termination",
        "agent.jobs.supervisor",  # a job's programs, which it must refuse once it is stopped
    }


def test_trees_are_removed_by_the_one_function_that_minds_their_modes():
    assert users_of("shutil.rmtree") == {"agent.install"}  # which can import nothing of ours


def test_jobs_and_servers_reach_slurm_through_a_scheduler():
    users = {m for m in MODULES if any(within(other, "agent.slurm") for other in own_imports(m))}
    assert {module for module in users if not within(module, "agent.slurm")} == {
        "agent.schedulers.on_slurm",
        "agent.doctor.login_node",
        "agent.jobs.on_node",
        "agent.old_agents",
        "agent.servers.supervisor.on_node",
    }


def test_only_the_cli_asks_for_the_command_line_and_the_working_folder():
    users = users_of("sys.argv", "Path.cwd", "os.getcwd", ".absolute", "os.path.abspath")
    assert "cli.process" in users
    assert [m for m in users if within(m, "workflows", "config", "results", "render")] == []


def test_only_the_table_of_engines_names_one():
    naming = {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in ENGINES
    }
    assert naming == {"contract.engines"}


def test_a_public_class_has_a_name_of_its_own():
    """The harness is the users' own interface, and keeps the names that it was released with."""
    homes = defaultdict(list)
    for module, tree in MODULES.items():
        for node in tree.body if not within(module, "harness") else ():
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def named_in_the_architecture():
    page = (PACKAGE.parent / "docs/architecture.md").read_text()
    return set(re.findall(r"`((?:\w+/)*(?:\w+/|\w+\.(?:py|c|h|cuh)))`", page))


def test_every_source_file_that_the_architecture_names_exists():
    files = {name for name in named_in_the_architecture() if not name.endswith("/")}
    missing = (name for name in files if not (PACKAGE.parent / name).exists())
    assert [name for name in missing if not any(PACKAGE.rglob(name))] == ["setup.py"]  # a user's


@pytest.mark.parametrize("layer", ["agent", "workflows"])
def test_the_architecture_gives_every_folder_its_subject(layer):
    folders = {f"{path.parent.name}/" for path in (PACKAGE / layer).glob("*/__init__.py")}
    assert folders - named_in_the_architecture() == set()
