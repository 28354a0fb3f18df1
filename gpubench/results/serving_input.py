"""A run of a server as one side of a comparison, in which every figure is a time."""

import re
from collections.abc import Iterator

from gpubench.contract.units import MICROSECONDS
from gpubench.results import sessions
from gpubench.results.comparison import ComparisonInput, Measure
from gpubench.results.record import Run, Serving, Setting
from gpubench.results.series import Series, series
from gpubench.results.serving import versions

_NAMES = {
    "output_throughput": "1 / throughput",
    "median_ttft_ms": "TTFT p50",
    "median_tpot_ms": "TPOT p50",
    "p99_e2el_ms": "latency p99",
    "request_goodput": "1 / goodput",
}
_UNITS = MICROSECONDS | dict.fromkeys(("seconds", "duration"), MICROSECONDS["s"])


def of_serving(label: str, run: Run, serving: Serving) -> ComparisonInput:
    measures = tuple(each for setting in serving.settings for each in _measures(serving, setting))
    notes = []
    for each in sessions.checks(serving):
        counted = f"{each.loaded.wrong:,} of {each.loaded.asked:,} sessions went wrong"
        notes.append(f"{label} {each.variant}".strip() + f": {counted}")
    if notes:
        notes.append("only `ab` gives a verdict on wrong sessions")
    if serving.rounds == 1:
        notes.append(f"{label} comes from one launch, which understates how much two differ")
    if serving.rounds == serving.workload.repeats == 1:
        notes.append("a verdict needs --repeats, such as 5")
    return ComparisonInput(label, measures, _conditions(run, serving), tuple(notes))


def _measures(serving: Serving, setting: Setting) -> Iterator[Measure]:
    for each in series(serving, setting):
        if time_us := _as_time(each):
            level = "" if each.concurrency is None else f"concurrency {each.concurrency}: "
            yield Measure(
                "",
                level + _name(each),
                setting.name,
                each.estimate._replace(value=time_us),
                warnings=(each.doubt,) if each.doubt else each.warnings,
                judged=not each.doubt,
            )
    # So that a variant which breaks in B is a regression, and not merely absent.
    for trial in setting.trials:
        errors = [trial.problem.what] if trial.problem else []
        errors += [sample.error for found in trial.measurements for sample in found.samples]
        errors += [attempt.failure for attempt in trial.attempts]
        if error := next(filter(None, errors), ""):
            yield Measure("", "failures", setting.name, None, f"failed: {error}", failed=True)
            return


def _name(each: Series) -> str:
    if each.concurrency is not None:
        return _NAMES[each.figure]
    return f"1 / {each.figure}" if each.higher_is_better else each.figure


def _as_time(each: Series) -> float | None:
    """None for a figure of the user's that is neither a rate nor a time in a known unit."""
    value = each.estimate.value
    if value <= 0:
        return None
    if each.higher_is_better:
        return MICROSECONDS["s"] / value
    unit = _UNITS.get(re.split(r"[._]", each.figure.lower())[-1])
    return unit and value * unit


def _conditions(run: Run, serving: Serving) -> dict[str, str]:
    host, workload = run.hosts[0], serving.workload
    generated = f"{workload.input_len} tokens, {workload.shared_prefix} shared"
    from_file = f"{workload.prompts_file} ({workload.prompts_digest})"
    return {
        "host": host.name,
        "GPUs": ", ".join(sorted(set(serving.gpus))),
        "driver": host.driver,
        "patches": ", ".join(f"{p.path} ({p.patched[:8]})" for p in host.patches),
        "server": serving.server,
        "command": serving.command,
        "prompts": from_file if workload.prompts_file else generated,
        "--output-len": f"{workload.output_len}" + ("" if workload.ignore_eos else " at most"),
        "--requests": str(workload.requests or "the default"),
        "--rate": f"{workload.rate:g}" if workload.rate else "",
        "--slo": ",".join(f"{name}={limit:g}ms" for name, limit in sorted(workload.slo.items())),
        "--sessions": str(workload.sessions or ""),
        "--turns": str(workload.turns or ""),
        **{f"the version of {name}": found for name, found in versions(serving).items()},
    }
