"""What a Python bench gets from `tune`, and what it tells it."""

import json
import os

import pytest

from gpubench import harness
from gpubench.harness.callbacks import Callbacks


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [("0x20", 1, 32), ("2", 0.5, 2.0), ("false", True, False), ("1", False, True), ("7", "", "7")],
)
def test_a_parameter_has_the_type_of_its_default(monkeypatch, text, default, value):
    assert harness.param("A", default) == default
    monkeypatch.setenv("GPUBENCH_PARAM_A", text)
    assert repr(harness.param("A", default)) == repr(value)


def test_a_parameter_of_another_type_is_named(monkeypatch):
    monkeypatch.setenv("GPUBENCH_PARAM_A", "1.5")
    with pytest.raises(ValueError, match=r"A is '1\.5', which is no int"):
        harness.param("A", 1)


def test_only_the_first_launch_is_given_time_to_compile(monkeypatch, tmp_path):
    with (tmp_path / "reports").open("w+") as reports:
        monkeypatch.setenv("GPUBENCH_FD", str(reports.fileno()))
        monkeypatch.setenv("GPUBENCH_PULSE", "1")
        launch = Callbacks(may_compile=True).launch(lambda: os.write(reports.fileno(), b"{}\n"))
        assert [launch(None, None), launch(None, None)] == [0, 0]
        reports.seek(0)
        assert [json.loads(line).get("quiet_ms") for line in reports] == [60_000, None, 0, None]
