"""The flags with which `sass`, `debug` and the search for a crash's line see into a build."""

import re
from collections.abc import Sequence

from gpubench.agent.build.builder import archs_of
from gpubench.contract.arch import Arch
from gpubench.contract.build import Insight, Revision, Target

_FLAGS = {"lines": ("-lineinfo",), "crash": ("-lineinfo", "-g"), "debug": ("-g", "-G")}
_OPTIMISATION = re.compile(r"-O\d|--optimize=\d|-lineinfo|--generate-line-info")


def with_insight(revision: Revision, insight: Insight, archs: Sequence[Arch]) -> Revision:
    """Only `debug` changes an instruction."""
    if not insight:
        return revision

    def changed(target: Target) -> Target:
        added = _flags(insight, archs_of(target, archs))
        kept = (f for f in target.flags if insight != "debug" or not _OPTIMISATION.fullmatch(f))
        return target._replace(flags=(*kept, *added), added_flags=added)

    targets, library = (tuple(map(changed, each)) for each in (revision.targets, revision.library))
    return revision._replace(targets=targets, library=library)


def _flags(insight: Insight, archs: Sequence[Arch]) -> tuple[str, ...]:
    if insight != "ptx":
        return _FLAGS[insight]
    virtual = (f"compute_{arch.number}{arch.suffix}" for arch in archs)
    return ("-lineinfo", *(f"-gencode=arch={name},code={name}" for name in virtual))
