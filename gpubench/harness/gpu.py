"""What benches and tests share: the GPU, its memory, the project's kernels, and skipping."""

import contextlib
import ctypes
import functools
import importlib
import sys
from types import ModuleType
from typing import NoReturn

from .library import library, load

SKIPPED = 77


class Skip(Exception):
    """Ends the current case or test, with the reason."""


def skip(reason: str) -> NoReturn:
    """Skips the whole script."""
    print(reason, flush=True)
    sys.exit(SKIPPED)


def gpu_absence() -> str:
    """Why there is no GPU to use; empty if there is one."""
    reason: bytes = library().gpubench_gpu_absence() or b""
    return reason.decode()


def has_gpu() -> bool:
    return not gpu_absence()


def require_gpu() -> None:
    """Skips the whole script if there is no GPU."""
    if not has_gpu():
        skip(gpu_absence())


def require(module: str) -> ModuleType:
    """Imports a module, or skips the whole script if the host's Python lacks it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        skip(f"{sys.executable} cannot import {module}: {error}")


def needs(size: int) -> None:
    """Raises Skip if `size` more bytes of GPU memory would break the reserve."""
    release_cached_memory()
    refusal = library().gpubench_memory_refusal(int(size))
    if refusal:
        raise Skip(refusal.decode())


def pace() -> None:
    """On a shared GPU, rests for the work done so far. Cases and tests do it themselves."""
    library().gpubench_pace()


def stream() -> ctypes.c_void_p:
    """The stream to launch on: PyTorch's current one if PyTorch is in use, else the default."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    return ctypes.c_void_p()


def release_cached_memory() -> None:
    """PyTorch keeps freed blocks, which to the service are as good as taken."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        # After a fault this fails like every CUDA call, and the fault has been reported.
        with contextlib.suppress(RuntimeError):
            torch.cuda.empty_cache()


@functools.cache
def kernels() -> ctypes.CDLL:
    """The project's libkernels.so."""
    return load("GPUBENCH_LIB")
