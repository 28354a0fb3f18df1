"""Tables in too little room."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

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
    return list(lines(content, width))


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


def test_only_a_name_that_is_too_long_gets_a_line_of_its_own():
    rows = [("short", "1"), ("tp-size=8 kv-cache-dtype=fp8_e4m3 page=64", "22")]
    assert drawn(table(("variant", ">tokens/s"), rows), 41)[2:] == [
        "short                                   1",
        "tp-size=8 kv-cache-dtype=fp8_e4m3 page=64",
        "                                       22",
    ]


def test_prose_wraps_before_an_id_or_a_command_is_broken():
    advice = "it could not be read; `gpubench pull --force` fetches it again"
    runs = table(("run", "note"), [("20261225-093230-adf978", advice)])
    assert drawn(runs, 56)[2:] == [
        "20261225-093230-adf978  it could not be read;",
        "                        `gpubench pull --force` fetches",
        "                        it again",
    ]


@pytest.mark.parametrize(
    ("heading", "text"),
    [("path", "/very/long" * 20), ("=command", "bench --case 'a b' " * 9 + "k")],
)
def test_what_people_copy_stays_on_one_line_below_its_row(heading, text):
    content = table(("name", ">size", heading, "state"), [("a", "1", text, "ok")])
    row, below = drawn(content, 100)[2:]
    assert (row.split(), below) == (["a", "1", "ok"], f"  {text}")


def test_figures_that_cannot_stand_side_by_side_go_on_under_the_same_names():
    content = table(("case", ">first", ">second", ">third"), [("n=1", "1,000", "2,000", "3,000")])
    assert [line.split() for line in drawn(content, 20) if "─" not in line] == [
        ["case", "first", "second"],
        ["n=1", "1,000", "2,000"],
        [],
        ["case", "third"],
        ["n=1", "3,000"],
    ]


def test_styles_do_not_count_as_width():
    content = table(("a", ">b"), [(("red", "red"), "1"), ("plain", ("22", "green"))])
    painted = list(lines(content, 100, lambda text, style: f"<{text}>"))
    assert painted[2:] == ["<red>     1", "plain  <22>"]


WORDS = st.builds(
    str.__mul__, st.sampled_from(["a", "字", "<T>,"]), st.sampled_from([1, 5, 30, 400])
)
TEXT = st.lists(WORDS | st.just("\n"), max_size=12).map(" ".join)
NUMBER = st.integers(0, 10**9).map("{:,}".format)


@st.composite
def tables(draw):
    headings = draw(
        st.lists(st.sampled_from(["name", ">99% interval", ">µs"]), min_size=1, max_size=20)
    )
    row = st.tuples(*(NUMBER if heading.startswith(">") else TEXT for heading in headings))
    return table(headings, draw(st.lists(row, min_size=1, max_size=4)))


@given(tables().filter(lambda content: content.columns), st.integers(40, 120))
def test_any_table_fits_with_every_figure_whole_and_no_character_lost(content, width):
    shown = drawn(content, width)
    assert max(map(cell_len, shown)) <= width
    cells = [
        (c, text) for row in content.rows for c, (text, _) in zip(content.columns, row, strict=True)
    ]
    words = " ".join(shown).split()
    assert Counter(text for column, text in cells if column.numeric) <= Counter(words)
    assert Counter("".join("".join(text for _, text in cells).split())) <= Counter("".join(words))


@pytest.mark.parametrize("width", range(3, 40, 4))
def test_no_character_is_lost_in_the_narrowest_terminal(width):
    content = Counter("".join(text for row in FIGURES.rows for text, _ in row).replace(" ", ""))
    assert content <= Counter("\n".join(drawn(FIGURES, width)))
