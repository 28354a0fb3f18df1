"""Finds an nvcc that knows the wanted architectures."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build.arch import Arch, version_key
from gpubench.agent.errors import HostError
from gpubench.agent.site import Site, host_path, program_path


class Toolchain(NamedTuple):
    nvcc: str
    version: str  # such as 13.0.88
    host_compiler: str  # the first line of its --version
    ccbin: str = ""

    @property
    def library_folder(self) -> str:
        """Where the toolkit's libraries are; NVIDIA's wheels do not tell their own nvcc."""
        root = Path(self.nvcc).resolve().parents[1]
        folders = (root / "lib64", root / "lib")
        return next((str(f) for f in folders if (f / "libcudart_static.a").exists()), "")


def candidates(site: Site, env: Mapping[str, str]) -> Iterator[str]:
    """Each nvcc on the host, in order of preference. `cuda` in hosts.yaml rules out the rest."""
    if site.cuda:
        folders = [str(host_path(site.cuda) / "bin")]
    else:
        folders = env["PATH"].split(os.pathsep)
        folders += [f"{env[name]}/bin" for name in ("CUDA_HOME", "CUDA_PATH") if env.get(name)]
        folders += ["/usr/local/cuda/bin"]
        folders += sorted(glob.glob("/usr/local/cuda*/bin"), key=version_key, reverse=True)
        folders += ["/opt/cuda/bin"]
        for python in (shutil.which(site.interpreter, path=env["PATH"]), sys.executable):
            prefix = glob.escape(os.path.dirname(os.path.dirname(python or "")))
            folders += glob.glob(f"{prefix}/lib/python*/site-packages/nvidia/cu*/bin")
    seen = set()
    for nvcc in (f"{folder}/nvcc" for folder in folders if os.path.isabs(folder)):
        if os.access(nvcc, os.X_OK) and os.path.realpath(nvcc) not in seen:
            seen.add(os.path.realpath(nvcc))
            yield nvcc


def choose(
    site: Site, env: Mapping[str, str], archs: Sequence[Arch], driver_cuda: str = ""
) -> Toolchain:
    """The first that knows `archs`. Given `driver_cuda`, its programs must run on that driver."""
    rejected = []
    for nvcc in candidates(site, env):
        version = nvcc_version(nvcc, env)
        objection = _objection(nvcc, version, env, archs, driver_cuda)
        if version and not objection:
            return Toolchain(nvcc, version, *_host_compiler(site, env))
        rejected.append(f"{nvcc} {objection}")
    needed = max((arch.first_cuda for arch in archs), key=version_key, default="")
    wanted = f"CUDA {needed} or newer" if needed else "the CUDA toolkit"
    names = ", ".join(map(str, archs))
    searched = site.cuda or "the PATH, CUDA_HOME, /usr/local/cuda*, /opt/cuda and Python's packages"
    raise HostError(
        f"no nvcc here will do for {names}" if rejected else "nvcc was not found",
        where=site.name,
        evidence="\n".join(rejected) or f"looked in {searched}",
        fix=f"install {wanted}, and name its folder as `cuda` in hosts.yaml if it is unusual",
    )


def nvcc_version(nvcc: str, env: Mapping[str, str]) -> Optional[str]:
    match = re.search(r"release [\d.]+, V([\d.]+)", output_of([nvcc, "--version"], env))
    return match[1] if match else None


def _objection(
    nvcc: str,
    version: Optional[str],
    env: Mapping[str, str],
    archs: Sequence[Arch],
    driver_cuda: str,
) -> str:
    if version is None:
        return "does not run"
    known = output_of([nvcc, "--list-gpu-code"], env).split()
    for arch in archs:
        if version_key(version) < version_key(arch.first_cuda):
            return f"is version {version}, and {arch} needs {arch.first_cuda}"
        if f"sm_{arch.number}" not in known:
            return f"is version {version}, which knows {' '.join(known)} but not {arch}"
    if driver_cuda and version_key(version)[0] > version_key(driver_cuda)[0]:
        compatible = "compat" in env.get("LD_LIBRARY_PATH", "")  # NVIDIA's forward compatibility
        return "" if compatible else f"is version {version}, and the driver runs CUDA {driver_cuda}"
    return ""


def _host_compiler(site: Site, env: Mapping[str, str]) -> tuple[str, str]:
    ccbin = program_path(site.ccbin)
    compiler = ccbin or env.get("NVCC_CCBIN") or "gcc"
    if os.path.isdir(compiler):
        compiler = f"{compiler}/gcc"
    version = output_of([compiler, "--version"], env).partition("\n")[0]
    if not version:
        raise HostError(
            f"nvcc needs a C++ compiler, and {compiler} does not run",
            where=site.name,
            fix="install g++, or name another compiler as `ccbin` in hosts.yaml",
        )
    return version, ccbin


def output_of(command: Sequence[str], env: Mapping[str, str]) -> str:
    """What a quick command prints; empty if it fails."""
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)
