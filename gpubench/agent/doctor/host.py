"""The handler of `gpubench doctor`."""

import os
import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence

from gpubench.agent import disk
from gpubench.agent.build import toolchain
from gpubench.agent.context import Context
from gpubench.agent.environment import check_dir, environment
from gpubench.agent.gpus import smi
from gpubench.agent.process.commands import output_of
from gpubench.agent.tree import kept
from gpubench.contract import arch
from gpubench.contract.arch import Arch
from gpubench.contract.doctor import Check, HostDiagnosis, HostNeeds
from gpubench.contract.errors import Error
from gpubench.contract.gpus import Survey
from gpubench.contract.site import Site

_LOW_DISK_BYTES = 2 << 30


def diagnose(context: Context, needs: HostNeeds) -> HostDiagnosis:
    site, checks = needs.site, [_system()]
    try:
        env = environment(site)
    except Error as error:
        checks.append(Check.failed("setup", error))
        site = site._replace(setup="")
        env = environment(site)
    if site.on_slurm:
        return HostDiagnosis((*checks, *_login_node(needs._replace(site=site), env)), Survey())
    try:
        survey = smi.survey(env)
        gpu_check = _gpus(survey, needs)
    except Error as error:
        survey, gpu_check = Survey(), Check.failed("GPUs", error)
    archs = needs.archs or sorted({gpu.arch for gpu in survey.gpus if gpu.arch})
    assumed = archs if archs or survey.gpus else [arch.DEFAULT]
    compilers = _compilers(needs, env, assumed, survey.cuda)
    checks += [_folder(site), _holdings(site), *_tools(needs, env), *compilers, gpu_check]
    return HostDiagnosis(tuple(checks), survey)


def _login_node(needs: HostNeeds, env: Mapping[str, str]) -> Iterator[Check]:
    """It needs no GPU, and no compiler if the compute nodes have one."""
    from gpubench.agent.doctor import login_node

    yield _folder(needs.site)
    yield _holdings(needs.site)
    yield from _tools(needs, env)
    for check in _compilers(needs, env, needs.archs, ""):
        lacking = check._replace(status="warning", fix=f"unless compute nodes have it, {check.fix}")
        yield lacking if check.status == "problem" else check
    if not needs.archs:
        finding = "not set, so every build waits for a compute node"
        yield Check("arch", "warning", finding, "set `arch` to build on the login node")
    yield from login_node.examine(needs.site)


def _system() -> Check:
    system = os.uname()
    found = f"{system.nodename}: {system.sysname} {system.machine}, {os.cpu_count()} cores"
    found += f", gpubench runs on Python {platform.python_version()}"
    if system.sysname != "Linux":
        return Check("system", "problem", found, "jobs need Linux: add a host with `ssh`")
    return Check("system", "ok", found)


def _folder(site: Site) -> Check:
    try:
        check_dir(site)
    except Error as error:
        return Check.failed("dir", error)
    nearest = next(path for path in (site.mirror, *site.mirror.parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        return Check("dir", "problem", f"{nearest} is not writable", "choose another `dir`")
    free = shutil.disk_usage(nearest).free
    found = f"{site.mirror}, {free / (1 << 30):.1f} GiB free"
    if free < _LOW_DISK_BYTES:
        return Check("dir", "warning", found, "run `gpubench clean`, or choose another `dir`")
    return Check("dir", "ok", found)


def _holdings(site: Site) -> Check:
    held = disk.holdings(site) + disk.kept_files(site)
    held.sort(key=lambda holding: -holding.held_bytes)
    mib = {holding.kind: holding.held_bytes / (1 << 20) for holding in held}
    parts = ", ".join(f"{kind} {size:,.1f} MiB" for kind, size in mib.items() if size >= 1)
    found = f"gpubench's own files take {sum(mib.values()):,.1f} MiB"
    found += f", with {parts}" if parts else ""
    advice = [
        "`gpubench clean` frees what can be made again",
        *(h.advice for h in held if h.advice),
    ]
    neglected = any(holding.advice and holding.held_bytes >= kept.LARGE_BYTES for holding in held)
    return Check("disk", "warning" if neglected else "ok", "\n".join([found, *advice]))


def _tools(needs: HostNeeds, env: Mapping[str, str]) -> Iterator[Check]:
    if needs.rsync:  # started by the login shell, so without the host's `env` and `setup`
        version = output_of(["rsync", "--version"], os.environ).partition("\n")[0]
        if version:
            yield Check("rsync", "ok", " ".join(version.split()))
        else:
            yield Check("rsync", "problem", "not found", "install rsync on the host")
    python = needs.site.interpreter
    if version := output_of([python, "--version"], env).strip():
        yield Check("python", "ok", f"{version} at {shutil.which(python, path=env['PATH'])}")
    else:
        fix = "scripts and servers need it: correct `python` in hosts.yaml"
        yield Check("python", "problem" if needs.site.python else "warning", f"no {python}", fix)


def _compilers(
    needs: HostNeeds, env: Mapping[str, str], names: Sequence[str], cuda: str
) -> Iterator[Check]:
    try:
        tools = toolchain.choose(needs.site, env, [Arch.of(name) for name in names], cuda)
    except Error as error:
        yield Check.failed("nvcc", error)
        return
    purpose = f", for {', '.join(names)}" if names else ""
    yield Check("nvcc", "ok", f"{tools.version} at {tools.nvcc}{purpose}")
    ccbin = ["-ccbin", tools.ccbin] if tools.ccbin else []
    if output_of([tools.nvcc, *ccbin, "-M", "-x", "cu", os.devnull], env):
        yield Check("compiler", "ok", tools.host_compiler)
    else:
        fix = "name a g++ that this nvcc supports as `ccbin` in hosts.yaml"
        yield Check("compiler", "problem", f"nvcc cannot use {tools.host_compiler}", fix)


def _gpus(survey: Survey, needs: HostNeeds) -> Check:
    if not survey.gpus and needs.gpu:
        fix = "install the NVIDIA driver or give the container its GPUs; or `require_gpu: false`"
        return Check("GPUs", "problem", "none", fix)
    if not survey.gpus:
        return Check("GPUs", "warning", "none: builds and CPU checks run, GPU work is skipped")
    found = f"{len(survey.gpus)}, driver {survey.driver} for CUDA {survey.cuda}"
    cards = [Arch.of(gpu.arch) for gpu in survey.gpus if gpu.arch]
    if not cards and not needs.archs:
        fix = "install a newer driver, or set `arch` in hosts.yaml"
        return Check("GPUs", "problem", f"{found}, which does not say their architecture", fix)
    if needs.archs and cards and not any(Arch.of(a).runs_on(c) for a in needs.archs for c in cards):
        return Check("GPUs", "problem", f"{found}; none runs `arch`", f"set `arch: {cards[0]}`")
    return Check("GPUs", "ok", found)
