"""Finds an nvcc that knows the wanted architectures."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Optional

from gpubench.agent.process import commands
from gpubench.agent.process.commands import output_of
from gpubench.contract.arch import Arch, version_key
from gpubench.contract.errors import HostError
from gpubench.contract.site import Site, program_path
from gpubench.contract.toolchain import Toolchain, candidates

# The first whose nvcc can list its architectures.
_OLDEST_CUDA = "11.1"


def choose(
    site: Site, env: Mapping[str, str], archs: Sequence[Arch], driver_cuda: str = ""
) -> Toolchain:
    """The first that knows `archs`. Given `driver_cuda`, its programs must run on that driver."""
    rejected = []
    for nvcc in candidates(site, env):
        with ThreadPoolExecutor() as pool:  # every build waits for these three commands
            known = pool.submit(output_of, [nvcc, "--list-gpu-code"], env)
            compiler = pool.submit(_host_compiler, site, env)
            version = nvcc_version(nvcc, env)
        objection = _objection(version, known.result().split(), env, archs, driver_cuda)
        if version and not objection:
            return Toolchain(nvcc, version, *compiler.result())
        rejected.append(f"{nvcc} {objection}")
    needed = max((arch.first_cuda for arch in archs), key=version_key, default="")
    oldest = max(needed, _OLDEST_CUDA, key=version_key)
    if not _runs_on_driver(oldest, driver_cuda, env):  # no toolkit would help
        raise HostError(
            f"the NVIDIA driver is too old: it runs CUDA {driver_cuda} at most",
            where=site.name,
            fix="install a newer driver; if the card is an old one, also set `arch` in hosts.yaml",
        )
    wanted = f"CUDA {needed} or newer" if needed else "the CUDA toolkit"
    names = ", ".join(map(str, archs))
    searched = site.cuda or "the PATH, CUDA_HOME, /usr/local/cuda*, /opt/cuda and Python's packages"
    raise HostError(
        f"no nvcc here will do for {names}" if rejected else "nvcc was not found",
        where=site.name,
        evidence="\n".join(rejected) or f"looked in {searched}",
        fix=f"install {wanted}, and name its folder as `cuda` in hosts.yaml if it is unusual",
    )


def variables_for(
    toolchain: Toolchain, archs: Sequence[Arch], env: Mapping[str, str]
) -> dict[str, str]:
    """What tells a project's own build which compiler to use, and for what."""
    folder = os.path.dirname(toolchain.nvcc)
    found = {"PATH": os.pathsep.join([folder, env["PATH"]]), "NVCC": toolchain.nvcc}
    # The program may be a wrapper, far from its toolkit.
    steps = commands.run([toolchain.nvcc, "--dryrun", "-E", "-x", "cu", os.devnull], env).stderr
    if top := re.search(r"^#\$ TOP=(.+)", steps, re.MULTILINE):
        found["CUDA_HOME"] = os.path.normpath(top[1])
    if libraries := toolchain.library_folder:
        found["LIBRARY_PATH"] = os.pathsep.join(filter(None, [env.get("LIBRARY_PATH"), libraries]))
    if toolchain.ccbin:
        found["NVCC_CCBIN"] = toolchain.ccbin
    return found | arch_variables(archs)


def arch_variables(archs: Sequence[Arch]) -> dict[str, str]:
    dotted = (f"{arch.number // 10}.{arch.number % 10}{arch.suffix}" for arch in archs)
    return {"GPUBENCH_ARCH": " ".join(map(str, archs)), "TORCH_CUDA_ARCH_LIST": ";".join(dotted)}


def nvcc_version(nvcc: str, env: Mapping[str, str]) -> Optional[str]:
    match = re.search(r"release [\d.]+, V([\d.]+)", output_of([nvcc, "--version"], env))
    return match[1] if match else None


def host_compiler_path(ccbin: str, env: Mapping[str, str]) -> str:
    compiler = ccbin or env.get("NVCC_CCBIN") or "gcc"
    return f"{compiler}/gcc" if os.path.isdir(compiler) else compiler


def _objection(
    version: Optional[str],
    known: Sequence[str],
    env: Mapping[str, str],
    archs: Sequence[Arch],
    driver_cuda: str,
) -> str:
    if version is None:
        return "does not run"
    for arch in archs:
        if version_key(version) < version_key(arch.first_cuda):
            return f"is version {version}, and {arch} needs {arch.first_cuda}"
        if f"sm_{arch.number}" not in known:
            return f"is version {version}, which knows {' '.join(known)} but not {arch}"
    if not _runs_on_driver(version, driver_cuda, env):
        return f"is version {version}, and the driver runs CUDA {driver_cuda}"
    return ""


def _runs_on_driver(version: str, driver_cuda: str, env: Mapping[str, str]) -> bool:
    if not driver_cuda or "compat" in env.get("LD_LIBRARY_PATH", ""):  # forward compatibility
        return True
    return version_key(version)[0] <= version_key(driver_cuda)[0]


def _host_compiler(site: Site, env: Mapping[str, str]) -> tuple[str, str]:
    ccbin = program_path(site.ccbin)
    compiler = host_compiler_path(ccbin, env)
    version = output_of([compiler, "--version"], env).partition("\n")[0]
    if not version:
        raise HostError(
            f"nvcc needs a C++ compiler, and {compiler} does not run",
            where=site.name,
            fix="install g++, or name another compiler as `ccbin` in hosts.yaml",
        )
    return version, ccbin
