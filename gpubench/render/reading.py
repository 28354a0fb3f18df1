"""What `rows` read from a log."""

from gpubench.contract.rows import TIME
from gpubench.render import words
from gpubench.render.parts import Heading
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.workflows.kernels.reading import LogReadings


def draw(result: LogReadings) -> Drawing:
    for reading in result.readings:
        yield Heading(f"{reading.entry}, from {reading.log}")
        units = dict.fromkeys([TIME, *(unit for row in reading.rows for unit in row.figures)])
        yield table(
            [">line", "case", "variant", *(f">{unit}" for unit in units)],
            [
                [str(row.line), row.case, row.variant]
                + [words.significant(row.figures.get(unit), 4) for unit in units]
                for row in reading.rows
            ],
        )
        figures = len({(row.case, row.variant) for row in reading.rows})
        if figures < len(reading.rows):
            yield (
                f"note: rows of one name are samples of one figure, so these {len(reading.rows)}"
                f" make {figures}; a group named case or case_NAME keeps them apart"
            )
        yield from (f"warning: no line matches {each}" for each in reading.unused)
