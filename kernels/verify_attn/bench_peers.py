"""What users have today, on bench.cu's cases. Each is replayed from a CUDA graph, as in a server.

torch        two matmuls and an fp32 softmax, on keys that are already gathered
torch-tuned  the same with its softmax in bfloat16, the scale folded into the first matmul, and the
             keys padded to a multiple of 8, which gets cuBLAS's fast kernels
triton       SGLang's extend_attention_fwd, which is what serves tree masks on sm_120
split-N      SGLang's decode_attention_fwd in N splits, with every row as a head. It takes no mask,
             so it does the prefix alone, and is checked on that

flash-py is flash through the C interface. It is here so that its error and the peers' come from the
same inputs: the norm of the difference from fp32, over the norm of the fp32 result.

VERIFY_ATTN_SHAPES replaces the cases, each written batch,H,T,S: "4,16,17,3000 1,8,9,500".
"""

import functools
import importlib
import itertools
import os
import random
import sys
from pathlib import Path

from gpubench import harness

harness.require_gpu()
torch = harness.require("torch")

sys.path.append(str(Path(__file__).parents[1] / "ddtree"))
from binding import KEY_DIM, VALUE_DIM, Kernels  # noqa: E402

SCALE = 0.1446796
SHAPES = [(1, 8, 9), (1, 8, 33), (16, 8, 9), (1, 64, 9)]
PREFIXES = [1024, 4096, 16384, 65536]

# torch rounds its scores to bfloat16, and errs up to ten times more than the others.
TOLERANCE = 0.03


class Inputs:
    """SGLang's layout, with keys in shuffled slots and a random tree."""

    def __init__(self, batch, heads, nodes, prefix):
        self.batch, self.heads, self.nodes, self.prefix = batch, heads, nodes, prefix
        torch.manual_seed(0)
        tree, draw = torch.eye(nodes, dtype=torch.bool), random.Random(0)
        for node in range(1, nodes):
            tree[node] |= tree[draw.randrange(node)]
        self.tree = tree.cuda()
        with torch.device("cuda"):
            self.q = torch.randn(batch * nodes, heads, KEY_DIM, dtype=torch.bfloat16)
            self.tree_keys = torch.randn(batch * nodes, 1, KEY_DIM, dtype=torch.bfloat16)
            self.pool = torch.randn(batch * prefix, 1, KEY_DIM, dtype=torch.bfloat16)
            self.kv_indices = torch.randperm(batch * prefix)
            requests = torch.arange(batch + 1)
            mask = torch.cat([torch.ones(nodes, prefix, dtype=torch.bool), self.tree], dim=1)
        self.kv_indptr, self.qo_indptr = (requests * prefix).int(), (requests * nodes).int()
        self.mask, self.mask_indptr = mask.flatten().repeat(batch), requests * mask.numel()
        self.rows = self.q.view(batch, nodes * heads, KEY_DIM)
        self.hidden = ~self.tree.repeat_interleave(heads, dim=0)

    def keys(self, request):
        prefix = self.pool[self.kv_indices.view(self.batch, -1)[request], 0]
        return torch.cat([prefix, self.tree_keys.view(self.batch, self.nodes, KEY_DIM)[request]])

    def gathered(self, padding=0):
        keys = self.q.new_zeros(self.batch, self.prefix + self.nodes + padding, KEY_DIM)
        for request in range(self.batch):
            keys[request, : self.prefix + self.nodes] = self.keys(request)
        return keys

    def exact(self, with_tree):
        """In fp32, a request at a time to spare memory."""
        outputs = []
        for request in range(self.batch):
            keys = self.keys(request).float()
            scores = (self.rows[request].float() @ keys.T).mul_(SCALE)
            scores[:, self.prefix :].masked_fill_(self.hidden | (not with_tree), -torch.inf)
            outputs.append(scores.softmax(-1) @ keys[:, :VALUE_DIM])
        return torch.stack(outputs)


def flash(x):
    kernels = Kernels(harness.kernels())
    return lambda: kernels.verify(
        x.q, x.pool, x.kv_indptr, x.kv_indices, x.tree_keys, x.mask, SCALE, x.mask_indptr
    )


def matmuls(x):
    keys = x.gathered()

    def run():
        scores = (x.rows @ keys.mT).float() * SCALE
        scores[..., x.prefix :].masked_fill_(x.hidden, -torch.inf)
        return scores.softmax(-1).bfloat16() @ keys[..., :VALUE_DIM]

    return run


def tuned_matmuls(x):
    padding = -(x.prefix + x.nodes) % 8
    keys = x.gathered(padding)
    hidden = torch.nn.functional.pad(x.hidden, (0, padding), value=True)
    unused = x.q.new_empty(())

    def run():
        scores = torch.baddbmm(unused, x.rows, keys.mT, beta=0, alpha=SCALE)
        scores[..., x.prefix :].masked_fill_(hidden, -torch.inf)
        return scores.softmax(-1) @ keys[..., :VALUE_DIM]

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


def measure(case, name, prepare, exact):
    if not case.wants(name):
        return
    try:
        run = prepare()
        run()  # compiles, which a capture may not do
    except ImportError as error:
        case.skip(name, f"{sys.executable} cannot import SGLang's kernels: {error}")
        return
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = run()
    case.check(
        lambda _: float((out.view_as(exact) - exact).norm() / exact.norm()),
        TOLERANCE,
        outputs=[out],
    )
    case.gpu(name, graph.replay)


def shapes():
    if asked := os.environ.get("VERIFY_ATTN_SHAPES"):
        return [map(int, shape.split(",")) for shape in asked.split()]
    return [(*shape, prefix) for shape, prefix in itertools.product(SHAPES, PREFIXES)]


bench = harness.Bench(baseline="naive")


@bench.cases(dict(zip(("batch", "H", "T", "S"), shape)) for shape in shapes())
def peers(case, batch, H, T, S):
    rows, key_bytes = batch * T * H, 2 * batch * (S + T) * KEY_DIM
    # Two copies of the keys, 10 bytes for each score, and one request's keys in fp32.
    harness.needs(2 * key_bytes + 10 * rows * S + 4 * S * KEY_DIM + (256 << 20))
    x = Inputs(batch, H, T, S)
    case.work(
        key_bytes + 2 * rows * (KEY_DIM + VALUE_DIM), 2 * rows * (S + T) * (KEY_DIM + VALUE_DIM)
    )

    exact = x.exact(with_tree=True)
    whole = {"flash-py": flash, "torch": matmuls, "torch-tuned": tuned_matmuls, "triton": extend}
    for name, prepare in whole.items():
        measure(case, name, functools.partial(prepare, x), exact)
    exact = x.exact(with_tree=False)
    for splits in (8, 32, 128):
        measure(case, f"split-{splits}", functools.partial(decode, x, splits), exact)


sys.exit(bench.run())
