"""Another tool's file of results, as figures to compare."""

from pathlib import Path

from gpubench.contract.benchmark_files import Imported, ImportedCase, parse
from gpubench.contract.errors import BadInput
from gpubench.results.statistics import Estimate, estimate


def read(path: Path) -> Imported:
    try:
        return parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}", where=str(path)) from None


def estimate_of(case: ImportedCase) -> Estimate | None:
    """Its time, with the spread within its one process."""
    if case.spread:
        return Estimate(case.samples_us[0], *case.spread)
    return estimate([case.samples_us]) if case.samples_us else None
