"""Hands what `gpubench build` has made to agent/tree/outputs.py."""

import os
from collections.abc import Mapping, Sequence

from gpubench.agent.build.builder import Product
from gpubench.agent.build.cache import CacheEntry
from gpubench.agent.build.inputs import FILE, FOLDER, HARNESS_PREFIX, LISTING
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree.outputs import ANY_PATH, Candidate, Outputs
from gpubench.contract.build import HARNESS_LIBRARY, LIBRARY, Revision
from gpubench.storage.hashing import signature


def leave_outputs(
    job: Job, revision: Revision, settings: str, products: Mapping[str, Product]
) -> None:
    """`settings` stands for all that is neither in the tree nor on the host."""
    asked = {target.name for target in revision.targets} | {LIBRARY for _ in revision.library}
    made = {name: _candidate(each) for name, each in products.items() if name != HARNESS_LIBRARY}
    outputs = Outputs(job.site.state)
    job.emit(
        outputs.leave(revision.tree, settings, made, lambda n: n.partition("/")[0] in asked, job)
    )


def _candidate(product: Product) -> Candidate:
    """Of a target's own build, nobody knows what it has read."""
    steps = product.steps
    version = steps[-1].content if steps else signature(product.path.stat())
    return Candidate(product.path, version, lambda: _tree_paths(steps))


def _tree_paths(steps: Sequence[CacheEntry]) -> tuple[str, ...]:
    if not steps or not all(step.inputs for step in steps):
        return ANY_PATH
    inputs = ((*each.split(" ", 1), state) for step in steps for each, state in step.inputs.items())
    paths = {
        os.path.normpath(name)
        for aspect, name, state in inputs
        if aspect == LISTING or (aspect == FILE and state != FOLDER)
        if not name.startswith(("/", HARNESS_PREFIX))
    }
    return tuple(sorted(paths))
