"""Files that a command wrote on the laptop."""

from gpubench.render import words
from gpubench.render.terminal import Drawing
from gpubench.workflows.hostfiles.pull import Pulled
from gpubench.workflows.init import Initialised


def draw_pulled(pulled: Pulled) -> Drawing:
    yield from pulled.files
    yield from (f"kept {path}, which has your changes" for path in pulled.kept)
    yield from (f"stored run {run}" for run in pulled.runs)
    if pulled.running:
        yield f"still running: {words.some(pulled.running)}"
    if not (pulled.files or pulled.kept or pulled.runs or pulled.running or pulled.problem):
        yield f"{pulled.host} has nothing to pull"


def draw_initialised(result: Initialised) -> Drawing:
    yield from (f"wrote {name}" for name in result.written)
    yield from (f"kept {name}, which was already there" for name in result.kept)
    yield from (f"guessed target {each.name}, from {each.found}" for each in result.guessed)
    if any(each.bench_to_check for each in result.guessed):
        yield "for figures, check and uncomment `bench` in kernels/build.yaml"
    yield f"next, in {result.root}: gpubench {'test' if result.guessed else 'bench'}"
