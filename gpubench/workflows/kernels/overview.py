"""`gpubench targets`."""

from typing import NamedTuple

from gpubench.contract.build import Target
from gpubench.contract.events import Emit
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.kernels import planning
from gpubench.workflows.tree.scan import scan


class TargetSummary(NamedTuple):
    name: str
    built_by: str  # nvcc, cmake, setup.py or make; empty if there is nothing to build
    sources: tuple[str, ...]  # those that nvcc is given, or the file that describes its build
    archs: tuple[str, ...]
    env: dict[str, str]
    tests: tuple[str, ...]
    benches: tuple[str, ...]


class TargetListing(NamedTuple):
    targets: tuple[TargetSummary, ...]


def list_targets(command_line: CommandLine, emit: Emit) -> TargetListing:
    project = command_line.project()
    tree = scan(project.root, project.exclude, project.hasher(), emit)
    return TargetListing(tuple(map(_summary, planning.targets_of(tree).values())))


def _summary(target: Target) -> TargetSummary:
    built_by, sources = "nvcc" if target.sources else "", target.sources
    if target.cmake:
        built_by, sources = "cmake", [f"{target.cmake.source}/CMakeLists.txt".removeprefix("./")]
    elif target.extension:
        built_by, sources = "setup.py", [f"{target.extension}/setup.py".removeprefix("./")]
    elif target.make:
        built_by = "make"
    tests, benches = (tuple(p.name for p in each) for each in (target.tests, target.benches))
    return TargetSummary(
        target.name, built_by, tuple(sources), target.archs, target.env, tests, benches
    )
