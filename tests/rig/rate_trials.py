"""Records of `ab` whose rates and counts are drawn at random. Variants are named 0, 1 and so on."""

from gpubench.contract.conversations import ReplyFault, SessionOutcome
from gpubench.contract.load import Attempt, Measurement, Workload
from gpubench.results.record import Serving, Setting, TrialRecord
from gpubench.results.serving import findings

_RIGHT = SessionOutcome(4, True)
_WRONG = _RIGHT._replace(fault=ReplyFault("wrong_value", 2, ""))


def of_sessions(chance, failure_rates, sessions=120):
    """Alone, every variant fails as often as the first does under load."""

    def held(rate):
        wrong = chance.binomial(sessions, rate)
        return (_WRONG,) * wrong + (_RIGHT,) * (sessions - wrong)

    def trial(rate):
        found = Measurement(1, 1.0, (), sessions=held(rate))
        return TrialRecord(0, True, measurements=(found,), alone=held(failure_rates[0]))

    return _serving(map(trial, failure_rates))


def of_commands(chance, means, repeats=5):
    """`means` has a list for each variant: the mean of each count that its command prints."""

    def trial(own):
        counts = chance.poisson(own, (repeats, len(own))).astype(float).tolist()
        figures = ({f"count {at}": count for at, count in enumerate(run)} for run in counts)
        return TrialRecord(0, True, attempts=tuple(Attempt("", 1, "", each) for each in figures))

    return _serving(map(trial, means))


def with_a_verdict(serving):
    """The variants that are called higher or lower in anything, against the first or alone."""
    found = findings(serving)
    rows = (*found.ratios, *found.checks)
    return {row.variant for row in rows if row.verdict in ("higher", "lower")}


def _serving(trials):
    settings = (Setting(str(number), (trial,)) for number, trial in enumerate(trials))
    return Serving("s", Workload(), tuple(settings))
