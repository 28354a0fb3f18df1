"""build → verify → accept from PyTorch, in one CUDA graph that is replayed as prefixes grow."""

import sys

from gpubench import harness

harness.require_gpu()
torch = harness.require("torch")
numpy = harness.require("numpy")

import specification  # noqa: E402
from binding import KEY_DIM, VALUE_DIM, Kernels  # noqa: E402

BATCH, HEADS, DEPTH, WIDTH, BUDGET = 3, 8, 6, 3, 40
NODES = BUDGET + 1
VOCABULARY, SLOTS, SCALE = 4, 4096, 0.1446796

kernels = Kernels(harness.kernels())
tests = harness.Tests()


class Step:
    """A toy model's step. A node's key and queries are looked up by its token and its depth."""

    def __init__(self):
        torch.manual_seed(0)
        with torch.device("cuda"):
            self.keys = torch.randn(VOCABULARY, DEPTH + 1, KEY_DIM).bfloat16()
            self.queries = torch.randn(VOCABULARY, DEPTH + 1, HEADS, KEY_DIM).bfloat16()
            self.pool = torch.full((SLOTS, KEY_DIM), torch.nan).bfloat16()
            self.kv_indptr = torch.zeros(BATCH + 1, dtype=torch.int32)
            self.kv_indices = torch.zeros(SLOTS, dtype=torch.int64)
            self.draft_tokens = torch.zeros(BATCH, DEPTH, WIDTH, dtype=torch.int32)
            self.draft_logprobs = torch.zeros(BATCH, DEPTH, WIDTH)
            self.roots = torch.zeros(BATCH, dtype=torch.int32)
            self.free_slots = torch.randperm(SLOTS)
            self.prefixes = [torch.zeros(0, dtype=torch.int64) for _ in range(BATCH)]

    def run(self):
        self.tree = kernels.build(self.draft_tokens, self.draft_logprobs, BUDGET, self.roots)
        at = self.tree.tokens.flatten().long(), self.tree.depths.flatten().long()
        self.q, self.tree_keys = self.queries[at], self.keys[at]
        self.out = kernels.verify(
            self.q,
            self.pool,
            self.kv_indptr,
            self.kv_indices,
            self.tree_keys,
            self.tree.visibility,
            SCALE,
        )
        self.targets = self.out[:, 0, :VOCABULARY].argmax(-1).int().view(BATCH, NODES)
        self.accepted = kernels.accept(self.tree.tokens, self.tree.parents, self.targets)

    def draft(self):
        """The last request's draft ends early, so that its tree is padded."""
        logprobs, tokens = torch.randn(BATCH, DEPTH, VOCABULARY).log_softmax(-1).topk(WIDTH)
        logprobs[-1, 2:] = -torch.inf
        self.draft_logprobs.copy_(logprobs)
        self.draft_tokens.copy_(tokens)

    def grow(self, counts):
        for request, count in enumerate(counts):
            slots, self.free_slots = self.free_slots[:count], self.free_slots[count:]
            self.pool[slots] = torch.randn(count, KEY_DIM, device="cuda").bfloat16()
            self.prefixes[request] = torch.cat([self.prefixes[request], slots])
        ends = numpy.cumsum([0, *map(len, self.prefixes)])
        self.kv_indptr.copy_(torch.from_numpy(ends))
        self.kv_indices[: ends[-1]] = torch.cat(self.prefixes)


def on_host(request, *tensors):
    return [tensor[request].cpu().numpy() for tensor in tensors]


def check_tree(step, request):
    tokens, logprobs, root = on_host(request, step.draft_tokens, step.draft_logprobs, step.roots)
    expected = specification.build(tokens, logprobs, BUDGET, root)
    for name, got, wanted in zip(expected._fields, on_host(request, *step.tree), expected):
        numpy.testing.assert_array_equal(got, wanted, err_msg=name)


def check_attention(step, request):
    nodes = slice(request * NODES, (request + 1) * NODES)
    keys = torch.cat([step.pool[step.prefixes[request]], step.tree_keys[nodes]]).float()
    scores = SCALE * step.q[nodes].float() @ keys.T
    scores[..., -NODES:].masked_fill_(~step.tree.visibility[request, :, None], -torch.inf)
    harness.expect_close(step.out[nodes], scores.softmax(-1) @ keys[:, :VALUE_DIM], 0.01)


def check_path(step, request):
    path, bonus = specification.accept(
        *on_host(request, step.tree.tokens, step.tree.parents, step.targets)
    )
    got_path, got_length, got_bonus = on_host(request, *step.accepted)
    numpy.testing.assert_array_equal(got_path, path + [-1] * (NODES - len(path)))
    assert (got_length, got_bonus) == (len(path), bonus)


@tests.gpu
def one_graph_builds_verifies_and_accepts_as_prefixes_grow():
    harness.needs(256 << 20)
    step = Step()
    step.run()  # loads the kernels, which a capture may not do
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step.run()

    longest = 0
    for growth in [(0, 0, 0), (1, 7, 0), (300, 16, 2), (2500, 0, 900)]:
        step.grow(growth)
        step.draft()
        graph.replay()
        for request in range(BATCH):
            check_tree(step, request)
            check_attention(step, request)
            check_path(step, request)
        longest = max(longest, int(step.accepted.lengths.max()))
        step.roots.copy_(step.accepted.bonus_tokens)
    assert longest > 2, "the toy model should accept some of its drafts"


@tests.gpu
def a_bad_argument_is_named():
    tokens = torch.zeros(1, 2, 3, dtype=torch.int32, device="cuda")
    refused = numpy.testing.assert_raises_regex
    refused(RuntimeError, "budget is 1025", kernels.build, tokens, tokens.float(), 1025)
    refused(TypeError, "logprobs is torch.float64", kernels.build, tokens, tokens.double(), 8)
    refused(ValueError, "logprobs is on cpu", kernels.build, tokens, tokens.float().cpu(), 8)


sys.exit(tests.finish())
