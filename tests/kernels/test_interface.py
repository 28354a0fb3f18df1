"""The C interface refuses bad arguments before it touches a GPU."""

import math
import os
import subprocess
from ctypes import c_float, c_size_t, c_void_p

import pytest

from tests.rig import tools

OK, BAD_SIZE, NULL_POINTER, MISALIGNED, SMALL_WORKSPACE, BAD_SCALE, CUDA_ERROR = range(7)

# Never followed: each call below is refused, or has nothing to do.
ADDRESS = 4096


def arrays(names):
    return dict.fromkeys(names.split(), c_void_p(ADDRESS))


ARGUMENTS = {
    "build": {"batch": 1, "depth": 15, "width": 8, "budget": 64}
    | arrays("draft_tokens draft_logprobs root_tokens counts tokens depths parents visibility"),
    "verify": {"batch": 1, "heads": 8, "nodes": 9, "scale": c_float(1)}
    | arrays("q pool kv_indptr kv_indices tree_keys mask mask_indptr out workspace")
    | {"workspace_bytes": c_size_t(0)},
    "accept": {"batch": 1, "nodes": 65}
    | arrays("tokens parents target_tokens paths lengths bonus_tokens"),
}
POINTERS = [
    (kernel, name)
    for kernel, arguments in ARGUMENTS.items()
    for name, value in arguments.items()
    if isinstance(value, c_void_p)
]
OPTIONAL = {"root_tokens", "pool", "kv_indices", "mask_indptr"}
BYTES = {"mask", "visibility"}


def call(library, kernel, **changes):
    status = getattr(library, f"ddtree_{kernel}")(*(ARGUMENTS[kernel] | changes).values(), None)
    return status, library.ddtree_last_error().decode()


@pytest.mark.parametrize(
    ("kernel", "name", "value"),
    [
        *((kernel, "batch", -1) for kernel in ARGUMENTS),
        ("build", "depth", 0),
        ("build", "width", 0),
        ("build", "budget", -1),
        ("build", "budget", 1025),
        ("verify", "heads", 0),
        ("verify", "nodes", 0),
        ("verify", "nodes", 257),
        ("accept", "nodes", 0),
        ("accept", "nodes", 1026),
    ],
)
def test_a_size_out_of_range_is_named(library, kernel, name, value):
    status, message = call(library, kernel, **{name: value})
    assert status == BAD_SIZE
    assert message.startswith(f"{name} is {value}; it must be from")


def test_more_rows_than_an_int_counts_are_refused(library):
    status, message = call(library, "verify", batch=1 << 20, heads=64, nodes=256)
    assert status == BAD_SIZE
    assert message.startswith(f"batch * nodes * heads is {1 << 34}")


@pytest.mark.parametrize(("kernel", "name"), [p for p in POINTERS if p[1] not in OPTIONAL])
def test_a_missing_array_is_named(library, kernel, name):
    assert call(library, kernel, **{name: None}) == (NULL_POINTER, f"{name} is NULL")


@pytest.mark.parametrize(("kernel", "name"), [p for p in POINTERS if p[1] not in BYTES])
def test_a_misaligned_array_is_named(library, kernel, name):
    status, message = call(library, kernel, **{name: c_void_p(ADDRESS + 2)})
    assert status == MISALIGNED
    assert message.startswith(f"{name} must be aligned")


@pytest.mark.parametrize("scale", [math.nan, math.inf])
def test_a_scale_must_be_finite(library, scale):
    assert call(library, "verify", scale=c_float(scale))[0] == BAD_SCALE


@pytest.mark.parametrize("kernel", ARGUMENTS)
def test_an_empty_batch_needs_no_arrays(library, kernel):
    nothing = {name: None for owner, name in POINTERS if owner == kernel}
    assert call(library, kernel, batch=0, **nothing)[0] == OK


def test_a_c_program_links_and_learns_that_there_is_no_gpu(compiled, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "ddtree/ddtree.h"
        int main(void) {
          size_t bytes;
          ddtree_status status = ddtree_verify_workspace(1, 8, 9, &bytes);
          puts(ddtree_last_error());
          return status;
        }
    """)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{tools.CHECKOUT}/kernels"]
    subprocess.run(["cc", *flags, "main.c", compiled.path, "-o", "main"], cwd=tmp_path, check=True)
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([tmp_path / "main"], env=hidden, capture_output=True, text=True)
    assert done.returncode == CUDA_ERROR
    assert done.stdout.startswith("CUDA: ")
