"""`gpubench sass`."""

import base64
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from gpubench.contract.build import LIBRARY, Kernel, Revision, library_of
from gpubench.contract.errors import BadInput, Failed, HostError
from gpubench.contract.events import Note
from gpubench.contract.kernels import WORKING_TREE
from gpubench.contract.listing import (
    DISASSEMBLER,
    DISASSEMBLER_OPTIONS,
    DeviceCode,
    ListingPlan,
    unspaced,
)
from gpubench.contract.places import tree_path
from gpubench.contract.site import Site
from gpubench.contract.toolchain import find_tool
from gpubench.results import assembly
from gpubench.results.assembly import Statement
from gpubench.results.listings import Instruction, Listing, ListingChange, differences
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.kernels import building, planning, selection
from gpubench.workflows.kernels.building import KernelRequest, Prepared
from gpubench.workflows.tree import sync
from gpubench.workflows.tree.revisions import exported
from gpubench.workflows.tree.scan import Tree

_MOST_NAMED = 20


class Listings(NamedTuple):
    host: str
    language: str  # sass or ptx
    kernels: tuple[Listing, ...]  # the working tree's
    against: str = ""
    changes: tuple[ListingChange, ...] = ()  # one for each kernel of either revision


def sass(remote: Remote, request: KernelRequest, name: str, pattern: str, ptx: bool) -> Listings:
    """`name` is a target, one of its programs, or the library."""
    name = planning.target_name(name)
    names = () if name == LIBRARY else (name.partition("/")[0],)
    asked = request._replace(names=names, against=None, insight="ptx" if ptx else "lines")
    prepared = building.prepare(remote, asked)
    with ExitStack() as stack:
        trees = [prepared.tree]
        plan = prepared.plan._replace(revisions=(_objects_of(prepared.tree, names, name),))
        if (against := request.against) is not None:
            trees.append(stack.enter_context(exported(remote, against, prepared.tree)).tree)
            try:
                revisions = (*plan.revisions, _objects_of(trees[1], names, name))
            except BadInput as error:
                raise error.problem._replace(what=f"in {against}, {error}").error() from None
            plan = plan._replace(revisions=revisions, labels=(WORKING_TREE, against))
            sync.send(remote, trees[1], mirror=False)
        plan = plan._replace(revisions=tuple(building.as_asked(r, asked) for r in plan.revisions))
        codes = _fetch(remote, prepared._replace(plan=plan), ListingPlan(plan, name, pattern, ptx))
        new, *old = (
            _listings([code for code in codes if code.revision == number], tree, pattern, ptx)
            for number, tree in enumerate(trees)
        )
    if not new and not any(old):
        raise _nothing_found(codes, name, pattern)
    changes = tuple(differences(old[0], new)) if old else ()
    return Listings(remote.host.name, "ptx" if ptx else "sass", new, against or "", changes)


def _objects_of(tree: Tree, names: Sequence[str], name: str) -> Revision:
    """Nothing is linked, so neither the harness nor a library is needed."""
    revision = planning.revision_of(tree, planning.targets_of(tree), names, "build")
    targets = revision.targets
    if name == LIBRARY:
        targets = tuple(target._replace(binaries=()) for target in revision.library)
    elif "/" in name and targets[0].sources:
        targets = (selection.only(targets[0], name),)
    return Revision(tree.hash, targets, unlinked=True)


def _fetch(remote: Remote, prepared: Prepared, plan: ListingPlan) -> list[DeviceCode]:
    codes: list[DeviceCode] = []

    def take(event: object) -> None:
        if isinstance(event, DeviceCode):
            codes.append(event)
        else:
            remote.emit(event)

    trees = tuple(revision.tree for revision in plan.build.revisions)
    spec = jobs.specify(remote, "sass", f"sass {plan.name}", plan, trees)
    spec = spec._replace(needs_gpu=prepared.spec.needs_gpu)
    if problem := building.run(remote, prepared, spec, take).problem:
        raise problem.error()
    if obstacle := next((code.obstacle for code in codes if code.obstacle), ""):
        tool = _own_disassembler(remote, obstacle)
        remote.emit(Note(f"using this machine's {DISASSEMBLER}, since on the host {obstacle}"))
        return [_disassembled(tool, code) if code.cubin else code for code in codes]
    return codes


def _own_disassembler(remote: Remote, obstacle: str) -> str:
    here = Site("", "", python=sys.executable)
    if tool := find_tool(DISASSEMBLER, here, {"PATH": os.defpath, **os.environ}):
        return tool
    raise HostError(
        f"machine code needs NVIDIA's {DISASSEMBLER}, on the host or on this machine",
        where=remote.host.name,
        evidence=f"on the host {obstacle}",
        fix="`pip install nvidia-cuda-nvdisasm`, into gpubench's Python or the host's `python`;"
        " or use --ptx, which needs none",
    )


def _disassembled(tool: str, code: DeviceCode) -> DeviceCode:
    with tempfile.NamedTemporaryFile(prefix="gpubench-", suffix=".cubin") as file:
        file.write(base64.b64decode(code.cubin))
        file.flush()
        command = [tool, *DISASSEMBLER_OPTIONS, file.name]
        done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        fix = "`pip install --upgrade nvidia-cuda-nvdisasm`, or use --ptx"
        raise HostError(f"{tool} cannot read code for {code.arch}", evidence=done.stderr, fix=fix)
    return code._replace(text=done.stdout)


def _listings(
    codes: Sequence[DeviceCode], tree: Tree, pattern: str, ptx: bool
) -> tuple[Listing, ...]:
    """A template that two sources instantiate comes once. A whole name means that kernel alone."""
    found = {
        (each.name, each.arch, each.symbol, each.instructions): each
        for code in codes
        for each in _of_one_file(code, tree, ptx)
    }
    listings = [found[key] for key in sorted(found)]
    return tuple(
        [each for each in listings if unspaced(each.name) == unspaced(pattern)] or listings
    )


def _of_one_file(code: DeviceCode, tree: Tree, ptx: bool) -> Iterator[Listing]:
    @cache
    def own(path: str) -> str:
        return tree_path(path, tree.manifest, code.mirror)

    @cache
    def lines(file: str) -> list[str]:
        return (tree.root / file).read_text(errors="replace").split("\n")

    def located(statement: Statement) -> Instruction:
        text, kind, address, places = statement
        for path, line in places:
            if file := own(path):
                source = "".join(lines(file)[line - 1 : line]).strip()
                return Instruction(text, kind, address, file, line, source)
        path, line = places[0] if places else ("", 0)
        return Instruction(text, kind, address, path and os.path.normpath(path), line, "")

    parse = assembly.parse_ptx if ptx else assembly.parse_sass
    for symbol, body in parse(code.text).items():
        if name := code.wanted.get(symbol):
            yield Listing(name, symbol, code.arch, assembly.counts(body), tuple(map(located, body)))


def _nothing_found(codes: Sequence[DeviceCode], name: str, pattern: str) -> Failed:
    others = {each for code in codes for each in code.others}
    ranked = sorted(others, key=lambda each: (bool(library_of(Kernel(each, ""))), each))
    return Failed(
        f"no kernel of {name} matches {pattern}" if pattern else f"{name} has no kernel of its own",
        evidence="\n".join(ranked[:_MOST_NAMED]),
        fix="name one of these, or a part of its name" if others else "",
    )
