"""The usual ways to time a kernel, on the kernels that bench.cu times. Needs PyTorch and Triton."""

import ctypes
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
import triton.testing

LAUNCHES, LOOPS = 100, 3
# Long kernels get fewer launches, which changes nothing but the wait.
LONGEST_LOOP_US = 50_000


def gpu_name() -> str:
    return torch.cuda.get_device_name()


def launcher(library: Path, workload: str) -> Callable[[], None]:
    """`workload` is one of bench.cu's arguments. It runs on the default stream, as PyTorch does."""
    kernels = ctypes.CDLL(str(library))
    kind, *sizes = workload.split()

    def address(tensor: torch.Tensor) -> ctypes.c_void_p:
        return ctypes.c_void_p(tensor.data_ptr())

    if kind == "copy":
        kib, passes = map(int, sizes)
        source = torch.randint(1 << 31, (256 * kib,), dtype=torch.int32, device="cuda")
        target = torch.empty_like(source)
        return lambda: kernels.copy(address(source), address(target), kib, passes, None)

    waves, steps, shared_kib = map(int, sizes)
    gpu = torch.cuda.get_device_properties(0)
    blocks = waves * gpu.multi_processor_count
    shared = gpu.shared_memory_per_block_optin if shared_kib < 0 else shared_kib << 10
    out = torch.empty(256 * blocks, dtype=torch.int32, device="cuda")
    return lambda: kernels.compute(address(out), blocks, steps, shared, None)


def launch_loop(launch: Callable[[], None]) -> float:
    """Many launches between two events; microseconds a launch."""

    def loop(launches: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(launches):
            launch()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e3 / launches

    launch()
    launches = max(2, min(LAUNCHES, int(LONGEST_LOOP_US / loop(1))))
    return statistics.median(loop(launches) for _ in range(LOOPS))


def do_bench(launch: Callable[[], None]) -> float:
    return triton.testing.do_bench(launch) * 1e3


METHODS = {"launch loop": launch_loop, "do_bench": do_bench}
