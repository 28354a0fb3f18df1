"""The job behind `gpubench sass`: builds with line information, and sends the kernels' code."""

import base64
import os
from collections.abc import Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

from gpubench.agent.binaries import images
from gpubench.agent.binaries.demangle import short_names
from gpubench.agent.binaries.device_code import code_in
from gpubench.agent.binaries.fatbin import ImageKind
from gpubench.agent.build.builder import Product
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import runner
from gpubench.agent.process import commands
from gpubench.contract.build import Kernel, library_of
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Progress
from gpubench.contract.listing import (
    DISASSEMBLER,
    DISASSEMBLER_OPTIONS,
    DISASSEMBLY_TIMEOUT_S,
    DeviceCode,
    ListingPlan,
    unspaced,
)
from gpubench.contract.toolchain import find_tool


def run(job: Job, plan: ListingPlan) -> None:
    equipment = runner.equip(job, plan.build)
    for number in range(len(plan.build.revisions)):
        with ExitStack() as folders:
            products = runner.build_revision(job, equipment, number, folders)
            _send(job, plan, number, _chosen(plan, number, products))


def _chosen(plan: ListingPlan, revision: int, products: dict[str, Product]) -> list[Path]:
    """Only the host knows the names of what a target's own build makes."""
    if "/" not in plan.name or plan.build.revisions[revision].targets[0].sources:
        return [product.path for product in products.values()]
    if plan.name not in products:
        raise BadInput(f"the build has made no {plan.name}", evidence="\n".join(products))
    return [products[plan.name].path]


def _send(job: Job, plan: ListingPlan, revision: int, paths: Sequence[Path]) -> None:
    kind: ImageKind = "ptx" if plan.ptx else "cubin"
    seen = set()
    for image, content in code_in(paths, kind, job.site, job.env):
        if (data := content.head(content.size)) in seen:  # an object that two programs share
            continue
        seen.add(data)
        mangled = sorted(images.functions(kind, content))
        names = dict(zip(mangled, short_names(mangled, job.env)))
        wanted = {symbol: name for symbol, name in names.items() if _wants(plan, symbol, name)}
        others = tuple(name for symbol, name in names.items() if symbol not in wanted)
        code = DeviceCode(
            revision, str(image.arch), os.path.realpath(job.site.mirror), wanted, others
        )
        if wanted and plan.ptx:
            code = code._replace(text=data.rstrip(b"\0").decode(errors="replace"))
        elif wanted:
            code = _disassembled(job, code, data)
        job.emit(code)


def _wants(plan: ListingPlan, symbol: str, name: str) -> bool:
    if not plan.pattern:
        return not library_of(Kernel(name, ""))
    pattern = "*" + unspaced(plan.pattern).replace("[", "[[]") + "*"
    return fnmatchcase(unspaced(name), pattern) or plan.pattern == symbol


def _disassembled(job: Job, code: DeviceCode, cubin: bytes) -> DeviceCode:
    obstacle = f"there is no {DISASSEMBLER}"
    if tool := find_tool(DISASSEMBLER, job.site, job.env):
        job.emit(Progress("disassembling"))
        job.folder.bin.mkdir(exist_ok=True)
        (file := job.folder.bin / "code.cubin").write_bytes(cubin)
        command = [*commands.LOW_PRIORITY, tool, *DISASSEMBLER_OPTIONS, str(file)]
        done = commands.run(command, job.env, timeout_s=DISASSEMBLY_TIMEOUT_S)
        if not done.returncode:
            return code._replace(text=done.stdout)
        obstacle = f"{tool} fails: {done.stderr.strip()}"  # it may be older than the card
    return code._replace(cubin=base64.b64encode(cubin).decode(), obstacle=obstacle)
