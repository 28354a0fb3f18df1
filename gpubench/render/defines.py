"""The parameters that a target was built with, and where they came from."""

from gpubench.contract.build import Defined, spelled


def parameters(defined: Defined) -> str:
    saved = {name: value for name, value in defined.values.items() if name in defined.saved}
    given = {name: value for name, value in defined.values.items() if name not in saved}
    origins = ((saved, f"tuned for {defined.card} in kernels/tuned.yaml"), (given, "from -D"))
    parts = (f"{spelled(values)}, {origin}" for values, origin in origins if values)
    return f"{defined.target} has {'; '.join(parts)}"
