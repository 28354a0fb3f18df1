"""The outputs are laid out as well-known programs lay out theirs; the numbers are made up."""

import textwrap

import pytest
import yaml

from gpubench.config import targets
from gpubench.contract import units
from gpubench.contract.errors import BadInput
from gpubench.contract.rows import RowReader


@pytest.fixture
def reader(tmp_path):
    def make(output, **entry):
        (tmp_path / "kernels").mkdir(exist_ok=True)
        described = {"targets": {"k": {"bench": [{"program": "./bench", **entry}]}}}
        (tmp_path / targets.FILE).write_text(yaml.safe_dump(described))
        (program,) = targets.load(tmp_path, {targets.FILE: ""})["k"].benches
        made = RowReader(program)
        for line in textwrap.dedent(output).splitlines():
            made.read(line)
        return made

    return make


@pytest.fixture
def read(reader):
    def rows(output, **entry):
        made = reader(output, **entry)
        assert not made.fault
        return [(row.case, row.variant, pytest.approx(row.figures)) for row in made.rows]

    return rows


@pytest.mark.parametrize(
    ("line", "rows", "time"),
    [
        ("took 8.2e+01 us", r"(?P<time>[\d.]+) us", 82),
        ("took 2.5e-01 us", r"took (?P<time>[\d.]+)", 0.25),
        ("took 12.5 us", r"took.*(?P<time>[\d.]+) us", 12.5),
        ("took 12.5 us", r"took (?P<time>\d+)", 12.5),
        ("run-3.5 us", r"(?P<time>[\d.]+) us", 3.5),
        ("run -3.5 us", r"-(?P<time>[\d.]+) us", 3.5),
        ("64,123.5", r",(?P<time>[\d.]+)", 123.5),
        ("1024,0.5", r"(?P<time>[\d.]+)$", 0.5),
    ],
)
def test_a_figure_is_the_whole_number_that_its_group_found(read, line, rows, time):
    assert read(line, rows=rows, unit="us") == [("k/bench", "time", {"µs": time})]


@pytest.mark.parametrize("line", ["took 1,234.5 us", "took 0,5 us", "took -0.5 us"])
def test_a_part_of_a_number_is_no_figure(reader, line):
    assert reader(line, rows=r"(?P<time>[\d.]+) us", unit="us").fault.endswith(line)


def test_a_case_is_named_on_an_earlier_line(read):
    output = """
        dimensions(m=n=k) 128, alpha: 0.5
        Average elapsed time: (0.000040) s, performance: (  104.9) GFLOPS.
        dimensions(m=n=k) 256, alpha: 0.5
        Average elapsed time: (0.000080) s, performance: (  419.4) GFLOPS.
    """
    rows = [r"k\) (?P<case_n>\d+)", r"\((?P<time>\S+)\) s, performance: \((?P<rate>.+)\)"]
    expected = [
        ("n=128", "time", {"µs": 40, "TFLOP/s": 0.1049}),
        ("n=256", "time", {"µs": 80, "TFLOP/s": 0.4194}),
    ]
    assert read(output, rows=rows, unit="s", rate_unit="GFLOPS") == expected
    assert read(output, rows="|".join(rows), unit="s", rate_unit="GFLOPS") == expected


def test_a_time_and_two_rates_on_their_own_lines_make_one_row(read):
    block = """
           Operation: {}
           Arguments: --m=1024 --n=512 --k=64
             Runtime: {}  ms
              Memory: 100 GiB/s

                Math: 17,218.5 GFLOP/s
    """
    rows = [
        r"Operation: (?P<variant>\S+)",
        r"--m=(?P<case_m>\d+) --n=(?P<case_n>\d+)",
        r"Runtime: +(?P<time>\S+) +(?P<unit>ms)",
        r"(Memory|Math): +(?P<rate>\S+) (?P<unit>\S+)",
    ]
    rates = {"GB/s": 107.3741824, "TFLOP/s": 17.2185}
    assert read(block.format("simt", 0.5) + block.format("tensorop", 0.25), rows=rows) == [
        ("m=1024 n=512", "simt", {"µs": 500, **rates}),
        ("m=1024 n=512", "tensorop", {"µs": 250, **rates}),
    ]


def test_a_heading_and_a_line_each_give_part_of_a_case(read):
    output = """
         Host to Device Bandwidth, 1 Device(s)
           Transfer Size (Bytes)\tBandwidth(MB/s)
           1000\t\t\t900.0
           32000000\t\t\t24500.0
         Device to Host Bandwidth, 1 Device(s)
           32000000\t\t\t26100.0
    """
    rows = [r"(?P<case>\w+ to \w+) Bandwidth", r"^ +(?P<case_bytes>\d+)\s+(?P<rate>\S+)$"]
    assert read(output, rows=rows, unit="MB/s") == [
        ("Host to Device bytes=1000", "time", {"GB/s": 0.9}),
        ("Host to Device bytes=32000000", "time", {"GB/s": 24.5}),
        ("Device to Host bytes=32000000", "time", {"GB/s": 26.1}),
    ]


def test_the_columns_of_a_table_are_variants(read):
    output = """
        softmax-performance:
                N  Triton (GB/s)  Torch (GB/s)
        0   256.0     460.500000    690.250000
    """
    rows = r"^\d+ +(?P<case_N>\d+)\S* +(?P<rate_triton>\S+) +(?P<rate_torch>\S+)"
    assert read(output, rows=rows, unit="GB/s") == [
        ("N=256", "triton", {"GB/s": 460.5}),
        ("N=256", "torch", {"GB/s": 690.25}),
    ]


def test_an_expression_may_match_several_times_on_a_line_that_ends_with_its_case(read):
    rows = [r"(?P<variant>\w+)=(?P<time>[\d.]+)(?P<unit>\w+)", r"size (?P<case>\d+)"]
    assert read("a=1ms b=20usec c=3.s size 7", rows=rows) == [
        ("7", "a", {"µs": 1000}),
        ("7", "b", {"µs": 20}),
        ("7", "c", {"µs": 3e6}),
    ]


def test_an_expression_may_have_its_own_variant_and_unit(read):
    rows = [
        {"match": r"CPU took (?P<time>\S+)", "variant": "cpu", "unit": "s"},
        {"match": r"GPU took (?P<time>\S+)", "variant": "gpu"},
    ]
    assert read("CPU took 2\nGPU took 3.5.", rows=rows, unit="ms", case="n=9") == [
        ("n=9", "cpu", {"µs": 2e6}),
        ("n=9", "gpu", {"µs": 3500}),
    ]


def test_a_rate_never_joins_a_row_of_another_name(read):
    rows = [r"(?P<case>\w+) took (?P<time>\S+)", r"(?P<case>\w+) ran at (?P<rate>\S+)"]
    assert read("a took 1\nb ran at 2\nb took 3", rows=rows, unit="us", rate_unit="items/s") == [
        ("a", "time", {"µs": 1}),
        ("b", "time", {"items/s": 2, "µs": 3}),
    ]


def test_other_groups_beside_a_time_change_nothing(read):
    rows = r"(?P<time>\S+) (?P<time_min>\S+) (?P<rate>\S+) (?P<n>\S+)"
    assert read("5 4 inf 1", rows=rows, unit="us") == [("k/bench", "time", {"µs": 5})]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("0.0 GB/s", "no positive rate"),
        ("inf GB/s", "no positive rate"),
        ("1,234 GB/s", "a comma that may be a decimal mark"),
        ("12 cycles", "'cycles', which is no unit of a rate"),
        ("12 ms", "'ms', which is no unit of a rate"),
    ],
)
def test_what_cannot_be_read_is_a_fault_that_quotes_its_line(reader, line, fault):
    found = reader(line, rows=r"(?P<rate>\S+) (?P<unit>\S+)")
    assert fault in found.fault
    assert found.fault.endswith(line)
    assert not found.rows


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"rows": ["(?P<case>.)"]}, "no group named time or rate"),
        ({"rows": ["(?P<time>.)", "(?P<size>.)"], "unit": "s"}, "no group named time, rate, case"),
        ({"rows": "(?P<rate>.)", "unit": "ms"}, "needs a `rate_unit`"),
        ({"rows": "(?P<time>.)", "unit": "GB/s"}, "needs a `unit`"),
        ({"rows": "(?P<rate>.)", "unit": "cycles"}, "cannot be 'cycles'"),
        ({"variant": "naive"}, "needs `rows` or `format`"),
    ],
)
def test_an_entry_that_could_not_be_read_is_refused(reader, entry, complaint):
    with pytest.raises(BadInput, match=complaint):
        reader("", **entry)


def test_bits_are_not_bytes_and_steps_are_no_rate():
    assert units.rate("Gb/s") == ("Gb/s", 1)
    assert units.rate("TBps") == ("GB/s", 1000)
    assert units.rate("GFlop/s") == units.rate("GFLOPs") == ("TFLOP/s", 0.001)
    assert units.rate("steps") is units.rate("ms/token") is units.microseconds("GFLOPS") is None
