"""ddtree.h for PyTorch tensors, through ctypes.

Outputs are allocated by PyTorch and work goes to its current stream, so the calls can be captured
with `torch.cuda.graph`.
"""

import ctypes
from ctypes import c_float, c_int, c_size_t, c_void_p
from typing import NamedTuple, Optional

import torch
from torch import Tensor

KEY_DIM, VALUE_DIM = 576, 512

_VERIFY_ARRAYS = (*[c_void_p] * 9, c_size_t, c_void_p)


class Tree(NamedTuple):
    counts: Tensor
    tokens: Tensor
    depths: Tensor
    parents: Tensor
    visibility: Tensor


class Accepted(NamedTuple):
    paths: Tensor
    lengths: Tensor
    bonus_tokens: Tensor


class Kernels:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        library.ddtree_last_error.restype = ctypes.c_char_p
        library.ddtree_build.argtypes = [c_int] * 4 + [c_void_p] * 9
        library.ddtree_verify_workspace.argtypes = [c_int] * 3 + [c_void_p]
        library.ddtree_verify.argtypes = [*[c_int] * 3, c_float, *_VERIFY_ARRAYS]
        library.ddtree_accept.argtypes = [c_int] * 2 + [c_void_p] * 7

    def build(
        self, tokens: Tensor, logprobs: Tensor, budget: int, root_tokens: Optional[Tensor] = None
    ) -> Tree:
        batch, depth, width = tokens.shape
        nodes = max(budget, 0) + 1
        tree = Tree(
            tokens.new_empty(batch),
            *(tokens.new_empty(batch, nodes) for _ in range(3)),
            tokens.new_empty(batch, nodes, nodes, dtype=torch.bool),
        )
        inputs = (
            _address("tokens", tokens, torch.int32),
            _address("logprobs", logprobs, torch.float32, tokens.shape),
            _address("root_tokens", root_tokens, torch.int32, (batch,)),
        )
        outputs = (output.data_ptr() for output in tree)
        self._check(
            self._library.ddtree_build(batch, depth, width, budget, *inputs, *outputs, _stream())
        )
        return tree

    def verify(
        self,
        q: Tensor,
        pool: Tensor,
        kv_indptr: Tensor,
        kv_indices: Tensor,
        tree_keys: Tensor,
        mask: Tensor,
        scale: float,
        mask_indptr: Optional[Tensor] = None,
        key_scale: float = 1.0,
        out: Optional[Tensor] = None,
    ) -> Tensor:
        """`mask` is a Tree's visibility, or SGLang's when `mask_indptr` is given.

        `pool` and `tree_keys` are both bfloat16, or both float8_e4m3fn. In fp8, a key is
        `key_scale` times what is stored.
        """
        if pool.dtype == torch.float8_e4m3fn:
            verify, key_type = self._library.ddtree_verify_fp8, pool.dtype
            verify.argtypes = [*[c_int] * 3, c_float, c_float, *_VERIFY_ARRAYS]
            scales = [scale, key_scale]
        elif key_scale == 1:
            verify, key_type, scales = self._library.ddtree_verify, torch.bfloat16, [scale]
        else:
            raise ValueError(f"key_scale is {key_scale}; it must be 1 for a pool of {pool.dtype}")
        batch, heads = len(kv_indptr) - 1, q.shape[1]
        nodes = len(q) // batch if batch else 1
        mask_shape = (batch, nodes, nodes) if mask_indptr is None else None
        inputs = (
            _address("q", q, torch.bfloat16, (batch * nodes, heads, KEY_DIM)),
            _address("pool", pool.squeeze(1), key_type, (len(pool), KEY_DIM)),
            _address("kv_indptr", kv_indptr, torch.int32),
            _address("kv_indices", kv_indices, torch.int64),
            _address("tree_keys", tree_keys.squeeze(1), key_type, (len(q), KEY_DIM)),
            _address("mask", mask, torch.bool, mask_shape),
            _address("mask_indptr", mask_indptr, torch.int64),
        )
        size = c_size_t()
        self._check(self._library.ddtree_verify_workspace(batch, heads, nodes, ctypes.byref(size)))
        workspace = q.new_empty(size.value, dtype=torch.uint8)
        out_shape = len(q), heads, VALUE_DIM
        out = q.new_empty(out_shape) if out is None else out
        outputs = _address("out", out, torch.bfloat16, out_shape), workspace.data_ptr(), size
        self._check(verify(batch, heads, nodes, *scales, *inputs, *outputs, _stream()))
        return out

    def accept(self, tokens: Tensor, parents: Tensor, target_tokens: Tensor) -> Accepted:
        batch, nodes = tokens.shape
        accepted = Accepted(
            torch.empty_like(tokens), tokens.new_empty(batch), tokens.new_empty(batch)
        )
        inputs = (
            _address("tokens", tokens, torch.int32),
            _address("parents", parents, torch.int32, tokens.shape),
            _address("target_tokens", target_tokens, torch.int32, tokens.shape),
        )
        outputs = (output.data_ptr() for output in accepted)
        self._check(self._library.ddtree_accept(batch, nodes, *inputs, *outputs, _stream()))
        return accepted

    def _check(self, status: int) -> None:
        if status:
            raise RuntimeError(self._library.ddtree_last_error().decode())


def _stream() -> int:
    return int(torch.cuda.current_stream().cuda_stream)


def _address(
    name: str, tensor: Optional[Tensor], dtype: torch.dtype, shape: Optional[tuple[int, ...]] = None
) -> Optional[int]:
    """C sees only an address, so what else can be wrong with a tensor is caught here."""
    if tensor is None:
        return None
    if tensor.dtype != dtype:
        raise TypeError(f"{name} is {tensor.dtype}; it must be {dtype}")
    if shape is not None and tensor.shape != shape:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must be {tuple(shape)}")
    if tensor.device != torch.device("cuda", torch.cuda.current_device()):
        raise ValueError(f"{name} is on {tensor.device}; it must be on the current GPU")
    if not tensor.is_contiguous():
        raise ValueError(f"{name} must be contiguous")
    return int(tensor.data_ptr())
