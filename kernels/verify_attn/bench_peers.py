"""What users have today, on bench.cu's cases. Each is replayed from a CUDA graph, as in a server.

torch        two matmuls and an fp32 softmax, on keys that are already gathered
torch-tuned  the same with its softmax in bfloat16, the scale folded into the first matmul, and the
             keys padded to a multiple of 8, which gets cuBLAS's fast kernels
triton       SGLang's extend_attention_fwd, which is what serves tree masks on sm_120
split-N      SGLang's decode_attention_fwd in N splits, with every row as a head. It takes no mask,
             so it does the prefix alone, and is checked on that
fa2          FlashInfer's FA2 for latent attention. It takes only a causal mask, so its tree is a
             chain, and it is checked on that
flash-py     flash through the C interface, on the peers' inputs

VERIFY_ATTN_ALL=1 adds the rest of bench.cu's bfloat16 cases. VERIFY_ATTN_SHAPES replaces the cases,
each written batch,H,T,S: "4,16,17,3000 1,8,9,500".
"""

import functools
import importlib
import itertools
import os
import random
import sys
from pathlib import Path
from types import SimpleNamespace

from gpubench import harness

harness.require_gpu()
torch = harness.require("torch")

sys.path.append(str(Path(__file__).parents[1] / "ddtree"))
from binding import KEY_DIM, VALUE_DIM, Kernels  # noqa: E402

SCALE = 0.1446796
SHAPES = [(1, 8, 9), (1, 8, 33), (16, 8, 9), (1, 64, 9)]
DECODING = [(1, 8, 1), (16, 8, 1)]
PREFIXES = [1024, 4096, 16384, 65536]

# The kernels round their softmax weights to bfloat16. torch rounds its scores too.
KERNEL_ATOL, TORCH_ATOL = 0.015, 0.25

FA2_WORKSPACE_BYTES = 128 << 20


def make_inputs(batch, heads, nodes, prefix):
    """SGLang's layout, with keys in shuffled slots and a random tree; then what peers need more."""
    tree = torch.eye(nodes, dtype=torch.bool)
    for node in range(1, nodes):
        tree[node] |= tree[random.randrange(node)]
    tree, tokens = tree.cuda(), prefix + nodes
    with torch.device("cuda"):
        q = torch.randn(batch * nodes, heads, KEY_DIM, dtype=torch.bfloat16)
        pool = torch.randn(batch * tokens, 1, KEY_DIM, dtype=torch.bfloat16)
        slots = torch.randperm(batch * tokens).view(batch, tokens)
        requests = torch.arange(batch + 1)
        mask = torch.cat([torch.ones(nodes, prefix, dtype=torch.bool), tree], dim=1)
    padding = -tokens % 8
    hidden = ~tree.repeat_interleave(heads, dim=0)
    return {
        "q": q,
        "pool": pool,
        "tree_keys": pool[slots[:, prefix:].flatten()],
        "kv_indices": slots[:, :prefix].flatten(),
        "kv_indptr": (requests * prefix).int(),
        "qo_indptr": (requests * nodes).int(),
        "mask": mask.flatten().repeat(batch),
        "mask_indptr": requests * mask.numel(),
        "slots": slots.flatten().int(),
        "gathered": pool[torch.cat([slots, slots[:, :1].expand(-1, padding)], dim=1), 0],
        "hidden": torch.nn.functional.pad(hidden, (0, padding), value=True),
    }


def exact(x, hidden):
    """In fp32, a request at a time to spare memory. `hidden` is [rows, nodes]."""
    outputs = []
    for rows, gathered in zip(x.rows, x.gathered):
        keys = gathered[: x.prefix + x.nodes].float()
        scores = (rows.float() @ keys.T).mul_(SCALE)
        scores[:, x.prefix :].masked_fill_(hidden, -torch.inf)
        outputs.append(scores.softmax(-1) @ keys[:, :VALUE_DIM])
    return torch.stack(outputs).bfloat16()


def over_the_tree(x):
    return exact(x, x.hidden[:, : x.nodes])


def over_a_chain(x):
    later = x.hidden.new_ones(x.nodes, x.nodes).triu(1)
    return exact(x, later.repeat_interleave(x.heads, dim=0))


def over_the_prefix(x):
    return exact(x, x.hidden.new_ones(()))


def flash(x):
    kernels = Kernels(harness.kernels())
    return lambda: kernels.verify(
        x.q, x.pool, x.kv_indptr, x.kv_indices, x.tree_keys, x.mask, SCALE, x.mask_indptr
    )


def matmuls(x):
    keys = x.gathered[:, : x.prefix + x.nodes]

    def run():
        scores = (x.rows @ keys.mT).float() * SCALE
        scores[..., x.prefix :].masked_fill_(x.hidden[:, : x.nodes], -torch.inf)
        return scores.softmax(-1).bfloat16() @ keys[..., :VALUE_DIM]

    return run


def tuned_matmuls(x):
    unused = x.q.new_empty(())

    def run():
        scores = torch.baddbmm(unused, x.rows, x.gathered.mT, beta=0, alpha=SCALE)
        scores[..., x.prefix :].masked_fill_(x.hidden, -torch.inf)
        return scores.softmax(-1) @ x.gathered[..., :VALUE_DIM]

    return run


def sglang_kernel(name):
    module = f"sglang.srt.layers.attention.triton_ops.{name}"
    return getattr(importlib.import_module(module), f"{name}_fwd")


def extend(x):
    kernel = sglang_kernel("extend_attention")
    out = x.q.new_empty(len(x.q), x.heads, VALUE_DIM)

    def run():
        kernel(
            x.q, x.tree_keys, x.tree_keys[..., :VALUE_DIM], out, x.pool, x.pool[..., :VALUE_DIM],
            x.qo_indptr, x.kv_indptr, x.kv_indices, custom_mask=x.mask, is_causal=True,
            mask_indptr=x.mask_indptr, max_len_extend=x.nodes, k_scale=1.0, v_scale=1.0,
            sm_scale=SCALE,
        )  # fmt: skip
        return out

    return run


def decode(x, splits):
    kernel = sglang_kernel("decode_attention")
    shape = x.rows.shape[:2]
    out = x.q.new_empty(*shape, VALUE_DIM)
    partials = x.q.new_empty(*shape, splits, VALUE_DIM, dtype=torch.float32)
    log_sums = partials.new_empty(*shape, splits)
    split_counts = x.kv_indptr.new_full((x.batch,), splits)

    def run():
        kernel(
            x.rows, x.pool, x.pool[..., :VALUE_DIM], out, x.kv_indptr, x.kv_indices, partials,
            log_sums, split_counts, splits, sm_scale=SCALE, k_scale=1.0, v_scale=1.0,
        )  # fmt: skip
        return out

    return run


def fa2(x):
    flashinfer = importlib.import_module("flashinfer")
    workspace = x.q.new_empty(FA2_WORKSPACE_BYTES, dtype=torch.uint8)
    wrapper = flashinfer.mla.BatchMLAPagedAttentionWrapper(workspace, backend="fa2")
    indptr = x.kv_indptr + x.qo_indptr
    wrapper.plan(
        x.qo_indptr, indptr, x.slots, indptr.diff(), x.heads, VALUE_DIM, KEY_DIM - VALUE_DIM,
        page_size=1, causal=True, sm_scale=SCALE, q_data_type=x.q.dtype, kv_data_type=x.pool.dtype,
    )  # fmt: skip
    parts = [VALUE_DIM, KEY_DIM - VALUE_DIM]
    return lambda: wrapper.run(*x.q.split(parts, dim=-1), *x.pool.split(parts, dim=-1))


def measure(case, name, prepare, x):
    if not case.wants(name):
        return
    try:
        run = prepare(x)
        run()  # compiles, which a capture may not do
    except ImportError as error:
        case.skip(name, f"{sys.executable} cannot import it: {error}")
        return
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = run().view(x.batch, -1, VALUE_DIM)

    def replay():
        graph.replay()
        return out

    case.gpu(name, replay)


def shapes():
    if asked := os.environ.get("VERIFY_ATTN_SHAPES"):
        return [map(int, shape.split(",")) for shape in asked.split()]
    decoding = [(*shape, prefix) for shape, prefix in itertools.product(DECODING, PREFIXES)]
    if os.environ.get("VERIFY_ATTN_ALL") != "1":
        decoding = [(1, 8, 1, 65536)]
    return [(*shape, prefix) for shape, prefix in itertools.product(SHAPES, PREFIXES)] + decoding


SPLITS = {f"split-{splits}": functools.partial(decode, splits=splits) for splits in (8, 32, 128)}

# Each group of variants, with its right answer and its tolerance.
GROUPS = [
    ({"flash-py": flash, "triton": extend}, over_the_tree, KERNEL_ATOL),
    ({"torch": matmuls, "torch-tuned": tuned_matmuls}, over_the_tree, TORCH_ATOL),
    (SPLITS, over_the_prefix, KERNEL_ATOL),
    ({"fa2": fa2}, over_a_chain, KERNEL_ATOL),
]

bench = harness.Bench(baseline="naive")


@bench.cases(dict(zip(("batch", "H", "T", "S"), shape)) for shape in shapes())
def peers(case, batch, H, T, S):
    rows, key_bytes = batch * T * H, 2 * batch * (S + T) * KEY_DIM
    # The pool and its gathered copy, both twice while new inputs are made; 10 bytes for each score;
    # and one request's keys in fp32.
    harness.needs(4 * key_bytes + 10 * rows * S + 4 * S * KEY_DIM + 2 * FA2_WORKSPACE_BYTES)
    case.work(
        key_bytes + 2 * rows * (KEY_DIM + VALUE_DIM), 2 * rows * (S + T) * (KEY_DIM + VALUE_DIM)
    )
    case.generate(lambda seed: make_inputs(batch, H, T, S))
    x = SimpleNamespace(batch=batch, heads=H, nodes=T, prefix=S, **case.arrays)
    x.rows = x.q.view(batch, T * H, KEY_DIM)

    for variants, solve, atol in GROUPS:
        case.reference(functools.partial(solve, x), atol=atol)
        for name, prepare in variants.items():
            measure(case, name, prepare, x)


sys.exit(bench.run())
