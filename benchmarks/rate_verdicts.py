"""How often `ab` finds a setting that corrupts sessions, and how often it blames an innocent one.

    .venv/bin/python -m benchmarks.rate_verdicts [--trials 2000]

The records are drawn from a seed, and judged by the code that judges real ones.
"""

import argparse

import numpy as np

from benchmarks.reporting import Target, conclude, print_table
from tests.rig.rate_trials import of_commands, of_sessions, with_a_verdict

COUNTS = [0.5, 3, 10, 200]
# How each record is drawn, from what, and whether its last variant is guilty.
CASES = {
    "120 sessions: 0% and 17%": (of_sessions, [0, 0.17], True),
    "120 sessions: seven at 0%, one at 17%": (of_sessions, [0] * 7 + [0.17], True),
    "120 sessions: 3%, 3% and 19.5%": (of_sessions, [0.03, 0.03, 0.195], True),
    "120 sessions: two at 17%": (of_sessions, [0.17] * 2, False),
    "120 sessions: eight at 17%": (of_sessions, [0.17] * 8, False),
    "a count, 5 runs: 0 and about 10": (of_commands, [[0], [10]], True),
    "a count, 5 runs: two at about 3": (of_commands, [[3], [3]], False),
    "four counts, 5 runs: four alike": (of_commands, [COUNTS] * 4, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    rows, targets = [], []
    for name, (draw, means, has_culprit) in CASES.items():
        chance, guilty = np.random.default_rng(0), {str(len(means) - 1)} if has_culprit else set()
        named = [with_a_verdict(draw(chance, means)) for _ in range(trials)]
        found = sum(guilty <= each for each in named) / trials
        blamed = sum(bool(each - guilty) for each in named) / trials
        rows.append((name, f"{found:.1%}" if guilty else "", f"{blamed:.2%}"))
        targets.append(Target(f"{name}: blamed", blamed * 100, 1, "%"))
        if guilty and not np.any(means[0]):
            targets.append(Target(f"{name}: missed", (1 - found) * 100, 5, "%"))
    print_table(("Variants", "The guilty one is found", "An innocent one is blamed"), rows)
    conclude(targets)


if __name__ == "__main__":
    main()
