"""Stands in for the two kernels of SGLang's Triton backend.

The backend still stores the keys, builds the indices and masks, and pads batches for its CUDA
graphs. This code runs when a graph is captured and not when it is replayed, so it may look at
shapes and types, but never at what a tensor holds.
"""

import ctypes
import functools
import inspect
import os
from types import SimpleNamespace
from typing import Any, Callable, NamedTuple, Optional

import torch
from binding import KEY_DIM, VALUE_DIM, Kernels
from torch import Tensor

from .shadow import shadow_on

MAX_NODES = 256  # DDTREE_MAX_VERIFY_NODES


def take_over(_result: None, backend: Any, *_args: Any, **_kwargs: Any) -> None:
    """Runs after TritonAttnBackend.__init__: in a worker, on its GPU, before any capture."""
    attention = Attention(backend, Kernels(ctypes.CDLL(os.environ["GPUBENCH_LIB"])))
    backend.decode_attention_fwd = torch.compiler.disable(attention.decode)
    backend.extend_attention_fwd = torch.compiler.disable(attention.extend)


class Call(SimpleNamespace):
    """A call of one of SGLang's kernels. Its arguments are attributes, `q_extend` being `q`."""

    def __init__(self, kernel: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        bound = inspect.signature(kernel).bind(*args, **kwargs)
        bound.apply_defaults()
        self._kernel = kernel
        self._arguments = {name.removesuffix("_extend"): v for name, v in bound.arguments.items()}
        super().__init__(**self._arguments)

    def run(self, **changes: Tensor) -> None:
        self._kernel(*(self._arguments | changes).values())


class Tree(NamedTuple):
    keys: Tensor  # as the cache would store them
    mask: Tensor
    mask_indptr: Optional[Tensor] = None


class Attention:
    def __init__(self, backend: Any, kernels: Kernels) -> None:
        self._backend, self._kernels = backend, kernels
        self._decode, self._extend = backend.decode_attention_fwd, backend.extend_attention_fwd
        self._shadow = shadow_on(backend.kv_indptr.device)
        # Enough for a key of any type for each request. Made once, they cost no launch.
        most_bytes = len(backend.kv_indptr) * KEY_DIM * torch.bfloat16.itemsize
        self._zeros = backend.kv_indptr.new_zeros(most_bytes, dtype=torch.uint8)

    def decode(self, *args: Any, **kwargs: Any) -> None:
        call = Call(self._decode, *args, **kwargs)
        batch = len(call.kv_indptr) - 1
        if not self._serves("decoding", call, batch, nodes=1):
            call.run()
            return
        # The new token is in the cache already, so the tree is one node that nothing sees.
        keys = self._zeros.view(call.k_buffer.dtype).view(-1, KEY_DIM)[:batch]
        self._attend(call, Tree(keys, self._zeros.view(torch.bool)[:batch, None, None]))
        if self._shadow:
            self._shadow.check(call.o, functools.partial(_in_bfloat16, call))

    def extend(self, *args: Any, **kwargs: Any) -> None:
        call = Call(self._extend, *args, **kwargs)
        batch, is_prefill = len(call.kv_indptr) - 1, call.custom_mask is None
        if is_prefill or not self._serves("verification", call, batch, call.max_len):
            call.run()
            return
        keys = call.k.to(call.k_buffer.dtype)
        self._attend(call, Tree(keys, call.custom_mask.view(torch.bool), call.mask_indptr))
        if self._shadow:
            k = keys.bfloat16()
            v = k[..., :VALUE_DIM].contiguous()
            self._shadow.check(call.o, functools.partial(_in_bfloat16, call, k=k, v=v))

    def _attend(self, call: Call, tree: Tree) -> None:
        self._kernels.verify(
            call.q.contiguous(),
            call.k_buffer,
            call.kv_indptr,
            call.kv_indices,
            tree.keys,
            tree.mask,
            call.sm_scale,
            tree.mask_indptr,
            out=call.o,
        )

    def _serves(self, step: str, call: Call, batch: int, nodes: int) -> bool:
        keys, values = call.k_buffer, call.v_buffer
        sizes = (*keys.shape[1:], values.shape[-1])
        obstacles = {
            f"its sizes (key heads, key, value) of {sizes}": sizes != (1, KEY_DIM, VALUE_DIM),
            "values that are stored apart from their keys": values.data_ptr() != keys.data_ptr(),
            f"queries in {call.q.dtype}": call.q.dtype != torch.bfloat16,
            f"a cache in {keys.dtype}": keys.dtype not in (torch.bfloat16, torch.float8_e4m3fn),
            # The backend stores latent keys without the scale, and its kernels read them with it.
            "a cache's scale, which SGLang applies wrongly": (call.k_scale, call.v_scale) != (1, 1),
            f"more than {MAX_NODES} draft nodes": nodes > MAX_NODES,
            "queries that are padded, or unequal in number": len(call.q) != batch * nodes,
            "a logit cap": call.logit_cap > 0,
            "a sliding window": (self._backend.sliding_window_size or 0) > 0,
            "attention sinks": call.sinks is not None,
            "a temperature by position": call.xai_temperature_len > 0,
            # How a request is cut up, and so its rounding, depends on the rest of the batch.
            "deterministic inference": self._backend.enable_deterministic,
        }
        if obstacle := next((name for name, applies in obstacles.items() if applies), ""):
            _say_once(f"verify_attn leaves {step} to SGLang's kernel, because of {obstacle}")
        else:
            _say_once(f"verify_attn serves {step}" + (" in shadow mode" if self._shadow else ""))
        return not obstacle


def _in_bfloat16(call: Call, out: Tensor, **changes: Tensor) -> None:
    """On an fp8 cache SGLang's kernels also round their weights to fp8, so they get it widened."""
    keys = call.k_buffer.bfloat16()
    call.run(o=out, k_buffer=keys, v_buffer=keys[..., :VALUE_DIM], **changes)


@functools.cache
def _say_once(line: str) -> None:
    if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
        print(f"\n{line}", flush=True)  # a capture's progress bar leaves its line open
