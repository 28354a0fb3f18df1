"""The trace is real: traces/record.py wrote it on an H100, with PyTorch 2.11."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from gpubench.contract.errors import Failed
from gpubench.render.profile_server import short_name
from gpubench.results import traces

RECORDED = Path(__file__).parent / "traces"
TRACE = RECORDED / "decode-TP-0.trace.json.gz"
TEXT = gzip.decompress(TRACE.read_bytes())


def summary_of(tmp_path, content):
    (tmp_path / "t").write_bytes(content)
    return traces.summarize(tmp_path / "t", "t")


def test_the_summary_agrees_with_pytorchs_own_tally():
    tally = json.loads((RECORDED / "decode-tally.json").read_text())
    found = traces.summarize(TRACE, "t").kernels
    assert {k.name: k.calls for k in found} == {name: t["calls"] for name, t in tally.items()}
    for kernel in found:
        assert kernel.total_us == pytest.approx(tally[kernel.name]["total_us"], abs=0.01)


def test_the_cast_comes_first_and_its_short_name_still_says_what_it_is():
    name = short_name(traces.summarize(TRACE, "t").kernels[0].name)
    assert name.startswith("unrolled_elementwise_kernel<direct_copy_kernel_cuda, ")


@pytest.mark.parametrize("block", [7, 64, 1001])
def test_the_summary_is_the_same_wherever_blocks_end(tmp_path, monkeypatch, block):
    whole = traces.summarize(TRACE, "t")
    monkeypatch.setattr(traces, "_BLOCK", block)
    assert summary_of(tmp_path, TEXT) == whole


def test_a_bare_list_and_names_that_are_not_valid_json_text_are_read(tmp_path):
    events = json.dumps(json.loads(TEXT)["traceEvents"]).encode()
    odd = events.replace(b"is_scripting", b"is\x01\xffscripting")
    assert summary_of(tmp_path, odd) == traces.summarize(TRACE, "t")


def test_memory_does_not_grow_with_the_trace(tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 2, "args": "x" * 4000}
    with gzip.open(tmp_path / "t", "wt", compresslevel=1) as file:
        file.writelines(["[", *[json.dumps(kernel) + ","] * 20_000, "{}]"])
    tracemalloc.start()
    try:
        assert traces.summarize(tmp_path / "t", "t").kernels == (("k", 20_000, 40_000),)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20  # a tenth of the trace
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b'{"a": 1}', b"[1]", TEXT[: len(TEXT) // 2], TRACE.read_bytes()[:9000]],
    ids=["empty", "html", "other JSON", "numbers", "cut", "cut gzip"],
)
def test_a_damaged_trace_is_an_error_and_not_a_shorter_summary(tmp_path, content):
    with pytest.raises(Failed, match=r"^t (is cut short|cannot be read)"):
        summary_of(tmp_path, content)
