"""Tables on a narrow terminal."""

import io
from collections import Counter

import pytest
from rich.console import Console

from gpubench.render.grid import lines
from gpubench.render.tables import table

FIGURES = table(
    ("case", "variant", ">time µs", "note"),
    [
        ("batch=1 H=8 T=9 S=1024", "naive", "128,470", "two\nlines"),
        ("", "flashinfer", "413", ""),
        ("batch=2", "naive", "7", ""),
    ],
)


def drawn(content, width):
    return list(lines(content, Console(file=io.StringIO(), width=width)))


def test_a_table_that_fits_has_its_cases_in_a_column():
    assert drawn(FIGURES, 50)[2] == "batch=1 H=8 T=9 S=1024  naive       128,470  two"


def test_cases_that_do_not_fit_beside_their_rows_stand_above_them():
    assert drawn(FIGURES, 49)[2:] == [
        "batch=1 H=8 T=9 S=1024",
        "  naive       128,470  two",
        "                       lines",
        "  flashinfer      413",
        "batch=2",
        "  naive             7",
    ]


def test_prose_wraps_before_an_id_is_broken():
    runs = table(("run", "GPU"), [("20261225-093230-adf978", "NVIDIA RTX PRO 6000 Blackwell")])
    assert drawn(runs, 34)[2].split() == ["20261225-093230-adf978", "NVIDIA", "RTX"]


@pytest.mark.parametrize("width", range(12, 52, 3))
def test_no_character_of_a_cell_is_lost_at_any_width(width):
    content = Counter("".join(text for row in FIGURES.rows for text, _ in row).replace(" ", ""))
    assert content <= Counter("\n".join(drawn(FIGURES, width)))
