import math
from array import array

import numpy as np
import pytest

from gpubench.harness import error, poison

INF, NAN = math.inf, math.nan


@pytest.fixture(params=[list, np.array])
def make(request):
    return request.param


@pytest.mark.parametrize(
    ("got", "expected", "distance"),
    [
        ([1.0, 3.0], [1.0, 4.0], 0.25),
        ([0.0, 0.0], [1e-9, 2e-9], 1),
        ([0.5, 0.0], [0.0, 0.0], 0.5),
        ([-INF, 3.0], [-INF, 4.0], 0.25),
        ([-INF, 4.0], [INF, 4.0], INF),
        ([1.0, NAN], [1.0, 2.0], NAN),
        ([1.0, NAN], [1.0, NAN], NAN),
        ([1, 2**62, 9], [1, 2**62 + 1, 3], 2),
    ],
)
def test_the_error_is_relative_for_floats_and_a_count_for_integers(make, got, expected, distance):
    assert error(make(got), make(expected)) == pytest.approx(distance, nan_ok=True)


@pytest.mark.parametrize(("got", "expected"), [([1.0], [1.0, 1.0]), ([], [])])
def test_shapes_that_differ_or_are_empty_are_refused_not_broadcast(make, got, expected):
    with pytest.raises(ValueError, match="expected"):
        error(make(got), make(expected))


def test_a_variant_that_returns_nothing_is_told_how_to_name_its_output():
    with pytest.raises(ValueError, match="output="):
        error(None, [1])


@pytest.mark.parametrize("output", [[0.0], array("f", [0]), array("d", [0]), np.zeros(1, "f2")])
def test_poisoned_floats_are_nan(output):
    poison(output)
    assert math.isnan(output[0])


@pytest.mark.parametrize("output", [array("i", [0]), bytearray(1), np.zeros(1, "i1")])
def test_poisoned_integers_are_no_likely_answer(output):
    poison(output)
    assert output[0] not in (-1, 0, 1, 255)
