"""Compile-time parameters: which a target has on this host, and how they reach each tool."""

import re
from collections.abc import Collection, Mapping, Sequence

from gpubench.agent.gpus import choice
from gpubench.agent.gpus.choice import Card
from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.arch import Arch
from gpubench.contract.build import NO_GPU, Defined, SavedPoint, Target
from gpubench.contract.events import Note
from gpubench.contract.kernels import KernelPlan
from gpubench.contract.manifest import key_of

# nvcc cuts its variables at white space, and keeps quotes. After a slash a comment cannot start.
_GAP = re.compile(r'("[^"]*")|(/)\s+|\s+')


def has_saved(plan: KernelPlan) -> bool:
    return any(t.saved for revision in plan.revisions for t in revision.targets + revision.library)


def settle(
    job: Job, plan: KernelPlan, cards: Sequence[Card], archs: Sequence[Arch]
) -> tuple[KernelPlan, list[Card]]:
    """Gives each target what was saved for the card, and then the command line's values.

    Code is built before a card is taken, so with saved values only one kind of card is left.
    """
    able = choice.able_to_run(cards, archs)
    kind = min(able, key=lambda c: (c.gpu.shared, c.gpu.utilization or 0)).gpu.name if able else ""
    if has_saved(plan) and len({card.gpu.name for card in able}) > 1:
        job.emit(Note(f"keeping to {kind}, since tuned values are saved for a kind of card"))
        cards = [card for card in able if card.gpu.name == kind]
    # A build for another machine, as on a login node, has only its architecture to go by.
    elsewhere = plan.building.archs if plan.goal == "build" and not able else ()

    def chosen(number: int, target: Target) -> dict[str, str]:
        saved = _saved_for(target, kind or NO_GPU, elsewhere)
        if defines := {**saved.defines, **plan.building.defines}:
            used = tuple(name for name in saved.defines if name not in plan.building.defines)
            job.emit(Defined(number, target.name, defines, used, saved.card))
        return defines

    revisions = []
    for number, revision in enumerate(plan.revisions):
        whole = {target.name: target for target in revision.targets + revision.library}
        values = {name: chosen(number, target) for name, target in whole.items()}
        targets, library = (
            tuple(with_defines(target, values[target.name]) for target in group)
            for group in (revision.targets, revision.library)
        )
        revisions.append(revision._replace(targets=targets, library=library))
    return plan._replace(revisions=tuple(revisions)), list(cards)


def _saved_for(target: Target, kind: str, archs: Sequence[str]) -> SavedPoint:
    numbers = {Arch.of(name).number for name in archs}
    alike = [each for each in target.saved if each.arch and {Arch.of(each.arch).number} == numbers]
    named = (each for each in target.saved if each.card == kind)
    return alike[0] if len(alike) == 1 else next(named, SavedPoint("", "", {}))


def with_defines(target: Target, defines: Mapping[str, str]) -> Target:
    """They take the place of any definitions of the same names."""
    flags = (*without(target.flags, defines), *_as_flags(defines))
    return target._replace(defines={**target.defines, **defines}, flags=flags)


def without(flags: Sequence[str], macros: Collection[str]) -> list[str]:
    kept: list[str] = []
    for flag in flags:
        apart = kept[-1:] == ["-D"]
        name = flag.partition("=")[0]
        if apart and name in macros:
            kept.pop()
        elif not (name.startswith("-D") and name[2:] in macros):
            kept.append(flag)
    return kept


def _as_flags(defines: Mapping[str, str]) -> list[str]:
    return [f"-D{name}=" + value.replace(",", "\\,") for name, value in defines.items()]


def as_variables(defines: Mapping[str, str]) -> dict[str, str]:
    """For scripts, and for whatever else nvcc does not compile."""
    return {f"GPUBENCH_PARAM_{name}": value for name, value in defines.items()}


def for_own_build(
    env: Mapping[str, str], defines: Mapping[str, str], flags: Sequence[str] = ()
) -> dict[str, str]:
    """What makes every nvcc below a target's own build see them, and these flags too."""
    if not (defines or flags):
        return {}
    words = (_GAP.sub(lambda gap: gap[1] or gap[2] or "/**/", f) for f in _as_flags(defines))
    return {
        **as_variables(defines),
        "NVCC_APPEND_FLAGS": " ".join([env.get("NVCC_APPEND_FLAGS", ""), *words, *flags]).strip(),
        # Compiler caches may not look at that variable.
        "CCACHE_DISABLE": "1",
        "SCCACHE_C_CUSTOM_CACHE_BUSTER": key_of(defines, flags),
    }
