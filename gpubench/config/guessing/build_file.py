"""Writes guesses as kernels/build.yaml."""

import sys
from collections.abc import Sequence

import yaml

from gpubench.config.guessing.guesses import Guess


def build_file(guesses: Sequence[Guess], convention: bool) -> str:
    lines = [] if convention else ["convention: false  # the folders in kernels/ are not targets"]
    lines.append("targets:")
    for guess in guesses:
        lines += [f"  # {' '.join(guess.found.split())}", f"  {_flow(guess.name)}:"]
        for key, value in guess.keys.items():
            if key == "bench":
                lines += ["    bench:", *(f"      - {_flow(entry)}" for entry in value)]
            else:
                lines.append(f"    {key}: {_flow(value)}")
        if guess.benches:
            lines.append("    # To time it, check `rows` against what it prints, and uncomment:")
            lines += [] if "bench" in guess.keys else ["    # bench:"]
            lines += [f"    #   - {_flow(entry)}" for entry in guess.benches]
    return "\n".join([*lines, ""])


def _flow(value: object) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=sys.maxsize)
    return text.strip()[1:-1]
