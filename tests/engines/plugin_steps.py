"""Runs in SGLang's Python, and saves what its real Triton backend does with the plugin.

Triton's interpreter runs SGLang's kernels, in float32 since it has no arithmetic for less. The
NumPy specification takes the place of libkernels.so.
"""

import ctypes
import functools
import io
import json
import os
import time
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import sglang
import torch
from sglang.srt import plugins

KEY, VALUE, NODES, PREFIXES = 576, 512, 3, (1, 21, 9)
FP8 = torch.float8_e4m3fn
TREE = torch.tensor([[1, 0, 0], [1, 1, 0], [1, 0, 1]], dtype=torch.bool)


def refusal_of(version):
    with mock.patch.object(sglang, "__version__", version):
        try:
            plugins.load_plugins()
        except SystemExit as refusal:
            plugins._plugins_loaded = False
            return refusal.code
    return ""


seen = {"refusals": {version: refusal_of(version) for version in ("1.0.1", "0.5.11+cu130")}}

import binding  # noqa: E402
import specification  # noqa: E402
from sglang.srt.configs.model_config import AttentionArch  # noqa: E402
from sglang.srt.layers.attention import triton_backend  # noqa: E402
from sglang.srt.layers.attention.triton_ops import decode_attention, extend_attention  # noqa: E402
from sglang.srt.layers.radix_attention import RadixAttention  # noqa: E402
from sglang.srt.mem_cache.memory_pool import MLATokenToKVPool  # noqa: E402
from sglang.srt.model_executor.forward_batch_info import ForwardMode  # noqa: E402
from verify_attn_plugin import shadow  # noqa: E402

calls = []


def in_float32(kernel):
    @functools.wraps(kernel)
    def run(*args, **kwargs):
        calls.append("sglang")
        wide = [a.float() if torch.is_tensor(a) and a.is_floating_point() else a for a in args]
        kernel(*wide, **kwargs)
        args[3].copy_(wide[3])

    return run


def by_specification(_, q, pool, indptr, indices, tree_keys, mask, scale, starts, out):
    calls.append("ours")
    assert (pool.dtype, mask.dtype) == (tree_keys.dtype, torch.bool)
    nodes = len(q) // (len(indptr) - 1)
    pool, tree_keys = (keys.float().view(-1, KEY) for keys in (pool, tree_keys))
    for request in range(len(indptr) - 1):
        rows = slice(request * nodes, (request + 1) * nodes)
        prefix = pool[indices[indptr[request] : indptr[request + 1]]]
        if starts is None:
            sees = mask[request]
        else:
            sees = mask[starts[request] : starts[request + 1]].view(nodes, -1)[:, -nodes:]
        arrays = (x.numpy() for x in (q[rows].float(), prefix, tree_keys[rows], sees))
        out[rows] = torch.from_numpy(specification.attend(*arrays, scale))


def backend_for(pool, slots, heads, window=None, deterministic=False):
    runner = mock.Mock(device="cpu", gpu_id=0, token_to_kv_pool=pool, sliding_window_size=window)
    runner.hybrid_gdn_config = runner.kimi_linear_config = runner.linear_attn_model_spec = None
    runner.token_to_kv_pool_allocator = None
    runner.req_to_token_pool = SimpleNamespace(size=len(slots), req_to_token=slots)
    runner.model_config = mock.Mock(
        attention_arch=AttentionArch.MLA,
        num_attention_heads=heads,
        get_num_kv_heads=lambda _: 1,
        v_head_dim=VALUE,
        swa_v_head_dim=VALUE,
        context_len=slots.shape[1],
        is_encoder_decoder=False,
    )
    runner.server_args = mock.Mock(
        speculative_num_draft_tokens=NODES,
        triton_attention_num_kv_splits=1,
        triton_attention_split_tile_size=None,
        enable_deterministic_inference=deterministic,
    )
    return triton_backend.TritonAttnBackend(runner)


def step(mode, cache=torch.bfloat16, scale=None, value=VALUE, logit_cap=0.0, spare=0, **settings):
    """One layer's attention for a ragged batch whose last two requests share a prefix."""
    torch.manual_seed(0)
    heads, batch, key = 2, len(PREFIXES), value + 64
    pool = MLATokenToKVPool(100, 1, cache, value, 64, 1, "cpu", enable_memory_saver=False)
    pool.get_key_buffer(0).copy_(torch.randn(101, 1, key))
    slots = (1 + torch.randperm(batch * 32)).int().view(batch, 32)
    slots[2, :5] = slots[1, :5]
    layer = RadixAttention(heads, key, 0.1, 1, 0, logit_cap, value, settings.get("window"))
    layer.k_scale = layer.v_scale = layer.k_scale_float = layer.v_scale_float = scale

    lengths, new = torch.tensor(PREFIXES), 1 if mode.is_decode() else NODES
    masks = [torch.cat([torch.ones(NODES, n, dtype=torch.bool), TREE], 1) for n in PREFIXES]
    drafts = SimpleNamespace(custom_mask=torch.cat([mask.flatten() for mask in masks]))
    forward_batch = SimpleNamespace(
        forward_mode=mode,
        batch_size=batch,
        token_to_kv_pool=pool,
        req_pool_indices=torch.arange(batch),
        seq_lens=lengths + mode.is_decode(),
        seq_lens_sum=sum(PREFIXES) + batch,
        out_cache_loc=torch.cat([slots[i, n : n + new] for i, n in enumerate(PREFIXES)]).long(),
        spec_info=drafts if mode.is_target_verify() else None,
        extend_prefix_lens=lengths,
        extend_prefix_lens_cpu=PREFIXES,
        extend_seq_lens=torch.full((batch,), new),
        extend_seq_lens_cpu=[new] * batch,
    )
    q, k = (torch.randn(batch * new, n, key).bfloat16() for n in (heads, 1))
    q = torch.cat([q, q[:spare]])
    backend = backend_for(pool, slots, heads, **settings)
    backend.init_forward_metadata(forward_batch)
    calls.clear()
    with redirect_stdout(io.StringIO()) as log:
        out = backend.forward(q, k, k[..., :value], layer, forward_batch)
    said = [line for line in log.getvalue().splitlines() if line and "shadow on" not in line]
    finite = out.view(-1, value).isfinite().all(-1)
    stored = pool.get_key_buffer(0).float()[forward_batch.out_cache_loc]
    gain = round(float(stored.norm() / k.norm()), 1)
    return {"calls": calls.copy(), "said": said, "rows": int(finite.sum()), "stored_times": gain}


def tally_after(steps):
    file = Path(os.environ["GPUBENCH_OUT"], f"verify_attn-shadow-{os.getpid()}.json")
    rows = sum(step["rows"] for step in steps)
    while not (file.exists() and (tally := json.loads(file.read_text()))["rows"] == rows):
        time.sleep(0.05)
    return tally


def blind_to_the_tree(*args, **kwargs):
    by_specification(*args[:6], torch.ones_like(args[6]), *args[7:], **kwargs)


def writes_nan(*_, out, **__):
    out[0, 0, 0] = torch.nan


DECODE, VERIFY = ForwardMode.DECODE, ForwardMode.TARGET_VERIFY
ctypes.CDLL = mock.Mock()
binding.Kernels.verify = by_specification
triton_backend.get_attention_tp_size = lambda: 1
decode_attention.decode_attention_fwd = in_float32(decode_attention.decode_attention_fwd)
extend_attention.extend_attention_fwd = in_float32(extend_attention.extend_attention_fwd)

seen["steps"] = {
    "prefill": step(ForwardMode.EXTEND),
    "decode": step(DECODE),
    "verify": step(VERIFY),
    "verify again": step(VERIFY, FP8),
    "cap": step(DECODE, logit_cap=30.0),
    "cap again": step(DECODE, logit_cap=30.0),
    "size": step(VERIFY, value=64),
    "window": step(VERIFY, window=8),
    "e5m2": step(DECODE, torch.float8_e5m2),
    "scale": step(DECODE, FP8, scale=2.0),
    "padded": step(VERIFY, spare=1),
    "deterministic": step(DECODE, deterministic=True),
}

os.environ["VERIFY_ATTN_SHADOW"] = "1"
shadow.shadow_on.cache_clear()
caches = [(torch.bfloat16, None), (FP8, None), (FP8, 1.0)]
seen["shadow"] = [step(mode, *cache) for mode in (DECODE, VERIFY) for cache in caches]
seen["tallies"] = [tally_after(seen["shadow"])]
for broken in (blind_to_the_tree, writes_nan):
    binding.Kernels.verify = broken
    seen["shadow"].append(step(VERIFY))
    seen["tallies"].append(tally_after(seen["shadow"]))
with redirect_stdout(io.StringIO()) as log:
    shadow.Shadow(torch.device("cpu")).check(torch.ones(3, 4), lambda out: out.fill_(1))
    tally_after([{"rows": 3}])
seen["exact"] = log.getvalue()
Path(os.environ["GPUBENCH_OUT"], "seen.json").write_text(json.dumps(seen))
