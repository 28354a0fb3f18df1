"""A file of tests that pytest passes over can never fail."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_every_file_of_tests_is_collected():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-qq", "-p", "no:cacheprovider"]
    listing = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    collected = {CHECKOUT / line.partition(":")[0] for line in listing.splitlines()}
    apart = set(CHECKOUT.glob("tests/engines/test_*.py"))  # for `scripts/test --engines`
    assert set(CHECKOUT.glob("tests/**/test_*.py")) - apart - collected == set()
