"""The three kernels as their specification states them, in NumPy and sharing nothing with the C++.

Each function takes one request.
"""

from typing import NamedTuple

import numpy as np


class Tree(NamedTuple):
    count: int
    tokens: np.ndarray
    depths: np.ndarray
    parents: np.ndarray
    visibility: np.ndarray


def likeliest_paths(logprobs: np.ndarray, budget: int) -> list[tuple[int, ...]]:
    """Sorts paths by falling score, then lexicographically.

    A path comes after its prefixes, so only those still among the first `budget` are extended.
    """
    best: list[tuple[float, tuple[int, ...]]] = []
    level: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for depth, row in enumerate(logprobs.astype(np.float64), start=1):
        longer = [
            (cost - logprob, (*path, rank))
            for cost, path in level
            for rank, logprob in enumerate(row)
            if logprob > -np.inf
        ]
        best = sorted(best + longer)[:budget]
        level = [(cost, path) for cost, path in best if len(path) == depth]
    return [path for _, path in best]


def build(tokens: np.ndarray, logprobs: np.ndarray, budget: int, root_token: int = -1) -> Tree:
    paths = [(), *likeliest_paths(logprobs, budget)]
    number = {path: node for node, path in enumerate(paths)}
    size = budget + 1
    tree = Tree(
        len(paths),
        np.full(size, -1),
        np.zeros(size, int),
        np.full(size, -1),
        np.eye(size, dtype=bool),
    )
    tree.tokens[0] = root_token
    for node, path in enumerate(paths[1:], start=1):
        tree.tokens[node] = tokens[len(path) - 1, path[-1]]
        tree.depths[node] = len(path)
        tree.parents[node] = number[path[:-1]]
        tree.visibility[node, [number[path[:length]] for length in range(len(path))]] = True
    return tree


def attend(
    q: np.ndarray, prefix: np.ndarray, tree_keys: np.ndarray, visibility: np.ndarray, scale: float
) -> np.ndarray:
    """q is [nodes, heads, 576], and so is the result with 512."""
    keys = np.concatenate([prefix, tree_keys]).astype(np.float64)
    sees = np.concatenate([np.ones((len(q), len(prefix)), bool), visibility], axis=1)
    scores = np.where(sees[:, None], scale * (q @ keys.T), -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ keys[:, :512]


def accept(tokens: np.ndarray, parents: np.ndarray, targets: np.ndarray) -> tuple[list[int], int]:
    """The accepted path, and the bonus token."""
    path = [0]
    while (children := np.flatnonzero((parents == path[-1]) & (tokens == targets[path[-1]]))).size:
        path.append(int(children[0]))
    return path, int(targets[path[-1]])
