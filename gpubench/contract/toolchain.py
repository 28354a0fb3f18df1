"""A CUDA toolkit, and the places in which either end looks for one."""

import glob
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.contract.arch import version_key
from gpubench.contract.site import Site, host_path

_IN_PACKAGES = ("nvidia/cu*/bin", "triton/backends/nvidia/bin")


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


def find_tool(name: str, site: Site, env: Mapping[str, str]) -> Optional[str]:
    """One that reads binaries, so that any toolkit's will do, or that of a Python package."""
    folders = [env["PATH"], *map(os.path.dirname, candidates(site, env))]
    if python := shutil.which(site.interpreter, path=env["PATH"]):
        packages = f"{glob.escape(str(Path(python).parents[1]))}/lib/python*/site-packages"
        folders += [found for inside in _IN_PACKAGES for found in glob.glob(f"{packages}/{inside}")]
    return shutil.which(name, path=os.pathsep.join(folders))
