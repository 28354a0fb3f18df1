"""`load` and `ab` before and while they run."""

from gpubench.contract.load import (
    Attempt,
    Measurement,
    TrialBegan,
    TrialEnded,
    TrialServing,
    TrialsLeft,
)
from gpubench.render import load, words
from gpubench.render.progress import Narrator
from gpubench.render.terminal import Drawing, Terminal
from gpubench.workflows.runs.collect import Detached
from gpubench.workflows.servers.ab import TOKEN_S, Forecast
from gpubench.workflows.servers.load import LoadPreview


class TrialNarrator:
    def __init__(self, terminal: Terminal) -> None:
        self._say, self._otherwise = terminal.say, Narrator(terminal)

    def __call__(self, event: object) -> None:
        match event:
            case Forecast():
                self._say("\n".join(_forecast(event)))
            case TrialBegan(name, number) if name:
                self._say(f"{name}, round {number + 1}", "bold")
            case TrialServing(url, _, float(seconds)):
                self._say(f"  ready at {url} after {words.duration(seconds)}")
            case Measurement(concurrency, seconds, samples):
                done = sum(sample.outcome == "completed" for sample in samples)
                counted = f"{done:,} of {len(samples):,} requests in {words.duration(seconds)}"
                self._say(f"  up to {concurrency} at once: {counted}", "dim")
            case Attempt(failure, seconds):
                self._say(f"  the command: {failure or 'it passed'}, in {words.duration(seconds)}")
            case TrialEnded(problem) if problem:
                self._say(f"  {problem.what}", "red")
            case TrialsLeft(trials, seconds):
                left = words.count(trials, "launch", "launches")
                self._say(f"{left} to go, about {words.duration(seconds)}", "dim")
            case _:
                self._otherwise(event)


def draw_preview(preview: LoadPreview) -> Drawing:
    workload = preview.workload
    levels = f"concurrency {', '.join(map(str, workload.concurrency))}"
    requests = words.count(preview.requests, "session" if workload.sessions else "request")
    yield f"would send {requests} to {preview.url} from {preview.host}"
    yield f"at {'most ' if workload.rate else ''}{levels}: {load.describe(workload)}"


def draw_forecast(forecast: Forecast) -> Drawing:
    yield from (f"would launch {name}" for name in forecast.variants)
    yield from _forecast(forecast)


def draw_detached(detached: Detached) -> Drawing:
    yield f"run {detached.run} is under way on {detached.host}"
    yield "`gpubench ab --attach` follows it, and `gpubench ab --stop` ends it"


def _forecast(forecast: Forecast) -> list[str]:
    total, startup = words.duration(forecast.seconds), words.duration(forecast.startup_s)
    basis = "as last time" if forecast.startup_known else "a guess"
    if forecast.measuring_s is None:
        total, measuring = f"{total} plus the command's own time", "then runs the command"
    else:
        pace = f"at {TOKEN_S * 1e3:.0f} ms a token"
        measuring = f"is measured for {words.duration(forecast.measuring_s)} ({pace})"
    return [
        f"{forecast.launches} launches of {len(forecast.variants)} variants: about {total}",
        f"each starts in {startup} ({basis}) and {measuring}",
        *(f"it stops {what}, and starts it again afterwards" for what in forecast.stops),
    ]
