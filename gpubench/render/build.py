"""What a build made, and what a job would do."""

from gpubench.render import resources, words
from gpubench.render.parts import Heading
from gpubench.render.terminal import Drawing
from gpubench.workflows.kernels.building import Build, KernelPreview


def draw(build: Build) -> Drawing:
    """After a failure too: what has compiled is not compared again by the next build."""
    listed, changes, unchanged, unfolded = build.resources
    yield from resources.draw_kernels(listed, unfolded)
    if changes:
        yield Heading("changed since the last build")
        yield from resources.draw_changes(changes, unfolded)
    elif unchanged:
        yield "no kernel's registers, shared memory or spills have changed"
    width = max((len(output.name) for output in build.outputs), default=0)
    yield from (f"{output.name:<{width}}  {output.path}" for output in build.outputs)
    if build.problem:
        return
    ran = sum(bool(step.reason) for step in build.steps)
    cached, archs = len(build.steps) - ran, ", ".join(build.archs)
    if ran:
        yield f"built for {archs}: {words.count(ran, 'step')} run, {cached:,} from the cache"
    else:
        yield f"up to date for {archs}: {words.count(cached, 'step')} from the cache"


def draw_preview(preview: KernelPreview) -> Drawing:
    for target in preview.targets:
        archs = ", ".join(target.archs or preview.archs) or "the host's GPUs"
        if target.make:
            yield f"would make {target.name} for {archs}: {target.make}"
        if target.cmake or target.extension:
            tool = "CMake" if target.cmake else "its setup.py"
            yield f"would build {target.name} for {archs} with {tool}"
        for name in [binary.name for binary in target.binaries] or target.common:
            yield f"would build {name} for {archs}, unless it is cached"
        if preview.goal != "build":
            if target.prepare:
                yield f"would prepare {target.name}: {target.prepare}"
            yield from (f"would test {program.name}" for program in target.tests)
            verb = "profile" if preview.goal == "profile" else "bench"
            yield from (f"would {verb} {program.name}" for program in target.benches)
    if preview.against:
        yield f"would do the same for commit {preview.against[:12]}, and alternate the two"
