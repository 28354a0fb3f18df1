"""The C++ references, which the GPU is held to, against NumPy written from the specification."""

import ctypes
import itertools

import numpy as np
import pytest

BATCH = 4

DRAFTS = {
    "distinct": lambda random, shape: -random.exponential(2, shape),
    "ties": lambda random, shape: -random.integers(0, 3, shape).astype(float),
    "zeros": lambda random, shape: random.choice([0.0, -0.0], shape),
    "impossible": lambda random, shape: random.choice([-0.5, -1, -np.inf], shape),
    "rounding": lambda random, shape: -np.ldexp(1.0, -20 * random.integers(0, 4, shape)),
}


def call(function, *arguments):
    function(*(a.ctypes if isinstance(a, np.ndarray) else a for a in arguments))


def draft(kind, depth, width):
    random, shape = np.random.default_rng(depth * width), (BATCH, depth, width)
    logprobs = -np.sort(-DRAFTS[kind](random, shape).astype(np.float32))
    return random.integers(0, 160_000, shape, np.int32), logprobs


def random_tree(random, nodes):
    return [-1] + [random.integers(max(0, node - 4), node) for node in range(1, nodes)]


def bfloat16(values):
    """The bits, and the values that they stand for."""
    bits = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return bits, (bits.astype(np.uint32) << 16).view(np.float32)


@pytest.mark.parametrize("kind", DRAFTS)
def test_the_numpy_search_equals_a_sort_of_every_path(specification, kind):
    for logprobs in draft(kind, 5, 3)[1]:
        paths = [p for depth in range(1, 6) for p in itertools.product(range(3), repeat=depth)]
        costs = [-np.cumsum(logprobs[range(len(p)), p], dtype=np.float64)[-1] for p in paths]
        ordered = [path for cost, path in sorted(zip(costs, paths, strict=True)) if cost < np.inf]
        for budget in (0, 1, 17, 100, 1024):
            assert specification.likeliest_paths(logprobs, budget) == ordered[:budget]


@pytest.mark.parametrize("kind", DRAFTS)
@pytest.mark.parametrize(
    ("depth", "width", "budget"),
    [(15, 16, 64), (15, 4, 1024), (15, 8, 0), (3, 2, 64), (40, 1, 30), (1, 40, 30)],
    ids=["typical", "largest", "no budget", "too few paths", "chain", "fan"],
)
def test_tree_build_matches_bit_for_bit(library, specification, kind, depth, width, budget):
    tokens, logprobs = draft(kind, depth, width)
    roots = np.arange(BATCH, dtype=np.int32)
    outputs = [
        np.full(BATCH, 99, np.int32),
        *np.full((3, BATCH, budget + 1), 99, np.int32),
        np.full((BATCH, budget + 1, budget + 1), 99, np.uint8),
    ]
    call(library.reference_build, BATCH, depth, width, budget, tokens, logprobs, roots, *outputs)

    for request in range(BATCH):
        expected = specification.build(tokens[request], logprobs[request], budget, roots[request])
        for name, got, wanted in zip(expected._fields, outputs, expected, strict=True):
            np.testing.assert_array_equal(got[request], wanted, err_msg=name)


@pytest.mark.parametrize("nodes", [1, 2, 65, 1025])
@pytest.mark.parametrize("vocabulary", [1, 2, 5])
def test_tree_accept_matches_bit_for_bit(library, specification, nodes, vocabulary):
    random, batch = np.random.default_rng(nodes), 32
    tokens, targets = random.integers(0, vocabulary, (2, batch, nodes), np.int32)
    parents = np.array([random_tree(random, nodes) for _ in range(batch)], np.int32)
    parents[::2, nodes // 2 :] = tokens[::2, nodes // 2 :] = -1
    paths = np.full((batch, nodes), 99, np.int32)
    lengths, bonuses = np.full((2, batch), 99, np.int32)
    call(library.reference_accept, batch, nodes, tokens, parents, targets, paths, lengths, bonuses)

    for request in range(batch):
        path, bonus = specification.accept(tokens[request], parents[request], targets[request])
        assert paths[request].tolist() == path + [-1] * (nodes - len(path))
        assert (lengths[request], bonuses[request]) == (len(path), bonus)


@pytest.mark.parametrize("layout", ["sglang", "tree"])
def test_verify_attn_matches_on_a_ragged_batch_with_nan_in_unused_slots(
    library, specification, layout
):
    random, heads, nodes, scale = np.random.default_rng(0), 3, 9, 0.1446796
    kv_indptr = np.cumsum([0, 40, 0, 1, 17], dtype=np.int32)
    slots, unused = np.split(random.permutation(100), [kv_indptr[-1]])
    pool_values = random.normal(size=(100, 576))
    pool_values[unused] = np.nan
    pool_bits, pool = bfloat16(pool_values)
    q_bits, q = bfloat16(random.normal(size=(BATCH, nodes, heads, 576)))
    key_bits, tree_keys = bfloat16(random.normal(size=(BATCH, nodes, 576)))
    trees = [
        specification.build(*d, nodes - 1).visibility
        for d in zip(*draft("ties", 4, 3), strict=True)
    ]

    mask, mask_indptr = np.array(trees), None
    if layout == "sglang":
        wide = [np.pad(t, [(0, 0), (s, 0)]) for t, s in zip(trees, np.diff(kv_indptr), strict=True)]
        mask, mask_indptr = np.concatenate(wide, axis=None), np.cumsum([0, *(m.size for m in wide)])
    out = np.full((BATCH, nodes, heads, 512), np.nan, np.float32)
    arrays = q_bits, pool_bits, kv_indptr, slots, key_bits, mask, mask_indptr, out
    call(library.reference_verify, BATCH, heads, nodes, ctypes.c_float(scale), *arrays)

    for request, prefix in enumerate(np.split(slots, kv_indptr[1:-1])):
        expected = specification.attend(
            q[request], pool[prefix], tree_keys[request], trees[request], scale
        )
        np.testing.assert_allclose(out[request], expected, atol=1e-5, equal_nan=False)
