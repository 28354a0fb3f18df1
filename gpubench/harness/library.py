"""include/gpubench/harness.h, for ctypes."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

GPU, UNGATED, CPU = range(3)
OUTPUT, INPUT, IN_PLACE, WORKSPACE = range(4)
OPAQUE, SIGNED, UNSIGNED, FLOAT, BFLOAT16, E4M3, E5M2 = range(7)
MAX_RANK, TIMED_SEED = 8, 0

Step = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
Check = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_double))
Generate = ctypes.CFUNCTYPE(c_int, c_void_p, c_uint64)


class Elements(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("on_gpu", c_int), ("type", c_int), ("width", c_int))


class Array(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("role", c_int),
        ("rank", c_int),
        ("shape", c_size_t * MAX_RANK),
        ("used", Elements),
        ("source", Elements),
        ("returned", c_void_p),
        ("atol", c_double),
        ("rtol", c_double),
        ("sampled", c_int),
    )


class Variant(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("kind", c_int),
        ("baseline", c_int),
        ("bytes", c_double),
        ("flops", c_double),
        ("tolerance", c_double),
        ("stream", c_void_p),
        ("context", c_void_p),
        ("launch", Step),
        ("poison", Step),
        ("reset", Step),
        ("check", Check),
        ("arrays", POINTER(Array)),
        ("array_count", c_size_t),
        ("locate", Step),
        ("generate", Generate),
        ("reference", Step),
        ("problem", c_int),
    )


# The result's type, then the arguments'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "gpubench_gpu_absence": (c_char_p,),
    "gpubench_memory_refusal": (c_char_p, c_size_t),
    "gpubench_pace": (None,),
    "gpubench_allocate": (c_char_p, POINTER(c_void_p), c_size_t, c_int, c_char_p),
    "gpubench_free": (None, c_void_p),
    "gpubench_test_failed": (None, c_char_p, c_char_p),
    "gpubench_explain": (None, c_char_p),
    "gpubench_warn": (None, c_char_p),
    "gpubench_case_selected": (c_int, c_char_p),
    "gpubench_variant_selected": (c_int, c_char_p),
    "gpubench_begin": (None, c_int),
    "gpubench_begin_case": (c_int, c_char_p),
    "gpubench_measure": (None, POINTER(Variant)),
    "gpubench_skip": (None, c_char_p, c_int, c_char_p),
    "gpubench_fail": (None, c_char_p, c_int, c_char_p),
    "gpubench_end_case": (None,),
    "gpubench_end": (c_int,),
}


def load(variable: str) -> ctypes.CDLL:
    """The shared library that an environment variable names."""
    path = os.environ.get(variable)
    if not path:
        raise RuntimeError(
            f"{variable} is not set: run this script with `gpubench bench` or `gpubench test`,"
            " on a host that has nvcc to build it"
        )
    return ctypes.CDLL(path)


@functools.cache
def library() -> ctypes.CDLL:
    loaded = load("GPUBENCH_HARNESS_LIB")
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def encode(text: str) -> bytes:
    return text.encode(errors="replace")
