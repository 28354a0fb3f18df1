"""The end of `tune`, by the type of its result."""

from gpubench.render import tuning, words
from gpubench.render.terminal import Drawing
from gpubench.workflows.kernels.tune import Tuned, TunePreview
from gpubench.workflows.runs.collect import Detached


def draw(result: Tuned | Detached | TunePreview, name: str) -> Drawing:
    match result:
        case Detached():
            yield f"run {result.run} is under way on {result.host}"
            yield f"`gpubench tune {name} --attach` follows it, and --stop ends it"
        case TunePreview():
            within = f", for up to {words.duration(result.budget_s)}" if result.budget_s else ""
            yield f"would search {words.count(result.points, 'point')} of {result.target}{within}"
            yield from (f"  {name}: {', '.join(values)}" for name, values in result.space.items())
        case Tuned():
            yield from _outcome(result)


def _outcome(result: Tuned) -> Drawing:
    run, (host,) = result.run, result.run.hosts
    if run.tuning and result.tuning.points:
        yield from tuning.draw(host, run.tuning, result.tuning, every_row=False)
    if result.saved:
        cards = host.gpu.name if host.gpu else "a host without a GPU"
        yield f"saved in {result.saved}, which builds for {cards} will use"
    elif result.not_saved:
        yield f"not saved: {result.not_saved}"
    yield from (f"warning: {text}" for text in dict.fromkeys(host.warnings))
    yield f"stored as run {run.id}"
