"""Finds the sources that use no parameter, whose objects then serve every point.

A bench's own source often takes far longer to compile than its kernel. The compiler gives the
proof: it compiles the source with the parameters' names forbidden.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from gpubench.agent.build.builder import Builder
from gpubench.agent.build.defines import without
from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.build import Target
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Note, Progress

_POISONED = re.compile(r"""poisoned ["'](\w+)""")


def indifferent_sources(
    job: Job, builder: Builder, target: Target, names: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Each with the flags that it was compiled with."""
    others = without(target.flags, names)
    env = {**job.env, **target.env}
    settings = [*others, *(value for name, value in env.items() if name.startswith("NVCC_"))]
    # A macro from the command line could expand to one of the names unnoticed.
    if not set(re.findall(r"\w+", " ".join(settings))).isdisjoint(names):
        return {}
    header = f"-I{Path(__file__).parent}", "-Xcompiler=-include,gpubench_unused.h"
    flags = (*header, f"-DGPUBENCH_UNUSED={' '.join(names)}", *others)
    job.emit(Progress("finding the sources that use the parameters"))
    compiles = builder.compile(target._replace(flags=flags), target.sources)
    found = {}
    used: set[str] = set()
    for source, future in zip(target.sources, compiles):
        try:
            future.result()
            found[source] = flags
        except Failed as error:
            used.update(_POISONED.findall(error.problem.evidence) or names)
    # A script may read them from its environment.
    if all(bench.binary for bench in target.benches):
        _require_used(job, target, [name for name in names if name not in used], bool(used))
    return found


def _require_used(job: Job, target: Target, unused: Sequence[str], uses_others: bool) -> None:
    """Beside others it is only a guess, since they may decide whether its lines are compiled."""
    if not uses_others:
        raise BadInput(
            f"no source of {target.name} uses {', '.join(unused)}",
            fix=f"check the spelling; a source takes a parameter as a macro: #ifndef {unused[0]}",
        )
    if unused:
        job.emit(Note(f"no source of {target.name} seems to use {', '.join(unused)}", warning=True))
