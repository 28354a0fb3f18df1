"""include/gpubench/harness.h, for ctypes."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

GPU, UNGATED, CPU = range(3)

Step = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
Check = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_double))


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
    )


# The result's type, then the arguments'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "gpubench_gpu_absence": (c_char_p,),
    "gpubench_memory_refusal": (c_char_p, c_size_t),
    "gpubench_pace": (None,),
    "gpubench_explain": (None, c_char_p),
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
            f"{variable} is not set: run this script with `gpubench bench` or `gpubench test`"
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
