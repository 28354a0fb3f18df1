"""The numbers on axes."""


def time(microseconds: float) -> str:
    for length, unit in ((1e6, "s"), (1e3, "ms"), (1, "µs")):
        if abs(microseconds) >= length:
            return f"{microseconds / length:.4g} {unit}"
    return f"{microseconds * 1e3:.4g} ns" if microseconds else "0"


def rounded_time(microseconds: float) -> str:
    return time(float(f"{microseconds:.3g}"))


def figure(value: float, unit: str) -> str:
    """A rate, or without a unit a time."""
    return f"{number(float(f'{value:.3g}'))} {unit}" if unit else rounded_time(value)


def number(value: float) -> str:
    for base, suffixes in ((1000, ("k", "M", "G")), (1024, ("Ki", "Mi", "Gi"))):
        for power in (3, 2, 1):
            if value >= 100_000 and value % base**power == 0:
                return f"{value / base**power:.0f}{suffixes[power - 1]}"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def factor(ratio: float) -> str:
    return f"{ratio:.4g}×"


def change(ratio: float) -> str:
    if not 0.5 <= ratio < 2:
        return factor(ratio)
    percent = round((ratio - 1) * 100, 3)
    return f"{percent:+g}%".replace("-", "−") if percent else "0"
