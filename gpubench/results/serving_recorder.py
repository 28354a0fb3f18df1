"""Builds the record of `load`, `ab` or a server's `profile` from its journal."""

from pathlib import Path

from gpubench.contract.conversations import SessionsAlone
from gpubench.contract.errors import Error, Failed, Problem
from gpubench.contract.journal import Finished
from gpubench.contract.load import (
    Answers,
    Attempt,
    Measurement,
    TrialBegan,
    TrialEnded,
    TrialServing,
    Whereabouts,
)
from gpubench.contract.patches import Patched
from gpubench.contract.traces import SOURCES
from gpubench.results import sessions
from gpubench.results.record import Origin, Run, Serving, Trace, TrialRecord
from gpubench.results.recorder import Recorder


class ServingRecorder(Recorder):
    def __init__(self, origin: Origin, folder: Path) -> None:
        super().__init__(origin, folder)
        assert origin.run.serving
        self._serving = origin.run.serving
        self._trials: dict[TrialBegan, TrialRecord] = {}
        self._current = TrialBegan("")

    def take(self, event: object) -> None:
        trial = self._trials.get(self._current, TrialRecord(0))
        match event:
            case TrialBegan():
                self._current, trial = event, TrialRecord(event.round)
            case TrialServing():
                trial = trial._replace(**event._asdict())
            case Measurement():
                trial = trial._replace(measurements=(*trial.measurements, event))
            case Answers():
                trial = trial._replace(answers=event)
            case SessionsAlone():
                trial = trial._replace(alone=event.sessions)
            case Attempt():
                trial = trial._replace(attempts=(*trial.attempts, event))
            case TrialEnded():
                trial = trial._replace(finished=True, **event._asdict())
            case Whereabouts(hostname, driver, gpus):
                self._host = self._host._replace(hostname=hostname, driver=driver)
                self._serving = self._serving._replace(gpus=tuple(gpu.name for gpu in gpus))
                return
            case Patched(patches):  # each variant may have a Python of its own
                super().take(Patched(tuple(sorted({*self._host.patches, *patches}))))
                return
            case _:
                super().take(event)
                return
        self._trials[self._current] = trial

    def result(self, finished: Finished) -> Run:
        """The job's output must be in the folder by now."""
        settings = tuple(
            setting._replace(
                trials=tuple(t for key, t in self._trials.items() if key.setting == setting.name)
            )
            for setting in self._serving.settings
        )
        summaries, damage = self._traces()
        serving = self._serving._replace(settings=settings, traces=summaries)
        problem = finished.problem or damage or _failure(serving)
        run = super().result(finished._replace(problem=problem))
        return run._replace(status=run.status if problem else "passed", serving=serving)

    def _traces(self) -> tuple[tuple[Trace, ...], Problem | None]:
        """One rank's damaged trace does not hide the others'."""
        summaries, damage = [], None
        for path in sorted(self._folder.glob("out/traces/*")):
            from gpubench.results import traces  # with sqlite, it would slow every command's start

            name, sources = str(path.relative_to(self._folder)), self._folder / "out" / SOURCES
            try:
                summaries.append(traces.summarize(path, name, sources))
            except Error as error:
                damage = error.problem
        if summaries and not any(summary.kernels for summary in summaries):
            fix = "if the server uses one, see in its log whether CUPTI started; Nsight excludes it"
            damage = Failed("the trace holds no work of a GPU", fix=fix).problem
        return tuple(summaries), damage


def _failure(serving: Serving) -> Problem | None:
    trials = [(setting.name, trial) for setting in serving.settings for trial in setting.trials]
    if broken := list(dict.fromkeys(name for name, trial in trials if trial.problem)):
        what = f"{len(broken)} of {len(serving.settings)} variants failed: {'; '.join(broken)}"
        return Failed(what).problem
    requests = [s.error for _, trial in trials for m in trial.measurements for s in m.samples]
    attempts = [attempt.failure for _, trial in trials for attempt in trial.attempts]
    for noun, errors in (("requests", requests), ("runs of the command", attempts)):
        if failed := [error for error in errors if error]:
            what = f"{len(failed):,} of {len(errors):,} {noun} failed"
            return Failed(what, evidence=failed[0]).problem
    loaded = sessions.overall(serving)
    alone = sessions.tally([trial.alone for _, trial in trials])
    if alone.unfinished:
        what = f"a request failed in {alone.unfinished:,} of the sessions alone"
        return Failed(what, evidence=alone.error).problem
    if loaded.wrong or alone.wrong:
        what = f"{loaded.wrong:,} of {loaded.asked:,} sessions went wrong"
        if alone.asked:
            what += f" under load, and {alone.wrong:,} of {alone.asked:,} alone"
        return Failed(what).problem
    return None
