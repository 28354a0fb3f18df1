"""Noise and damage in the real SGLang's answers, and its stream, figures and traces."""

import difflib
import gzip
import json
import os
from pathlib import Path

from gpubench.results import traces
from tests.rig.serving import SHORT

BACKEND = "srt/layers/attention/torch_native_backend.py"
PYTHON = Path(os.environ["GPUBENCH_TEST_SGLANG"], "venv/bin/python")


def with_launches(trace):
    """A CPU's trace, in which each gather launches a kernel as the profiler records one."""
    events = json.loads(gzip.decompress(trace.read_bytes()), strict=False)["traceEvents"]
    for number, gather in enumerate([each for each in events if each["name"] == "aten::index"]):
        late = {
            "ts": gather["ts"] + gather["dur"] - 0.01,
            "dur": 1,
            "args": {"correlation": number},
        }
        events.append({**gather, **late, "cat": "cuda_runtime", "name": "cudaLaunchKernel"})
        events.append({**gather, **late, "cat": "kernel", "name": "gather", "pid": 0, "tid": 7})
    return json.dumps(events)


def test_batching_is_noise_and_a_patch_that_damages_attention_is_not(sglang):
    project = sglang.project
    project.run("pull", f"sglang:{BACKEND}", "--to", project.folder / "pulled", "--python", PYTHON)
    sound = (project.folder / "pulled/sglang" / BACKEND).read_text()
    # Decoding loses the oldest token of each request.
    start, tokens, rest = sound.rpartition("req_to_token[req_pool_idx, :seq_len_kv]")
    damaged = start + tokens.replace(":seq", "1:seq") + rest
    sides = (text.splitlines(keepends=True) for text in (sound, damaged))
    diff = difflib.unified_diff(*sides, f"a/sglang/{BACKEND}", f"b/sglang/{BACKEND}")
    project.write("damage.diff", "".join(diff).encode())

    vary = ("--vary", "patches=null,damage.diff", "--set", f"python={PYTHON}", "--replace")
    quick = ("--set", "args.dtype=float32", *SHORT, "--repeats", 1, "--answers", 2)
    result = project.json("ab", "sglang", *vary, *quick)
    print(project.run("show").stdout)
    for setting in result["run"]["serving"]["settings"]:
        (trial,) = setting["trials"]
        assert [each["output_tokens"] for each in trial["measurements"][0]["samples"]] == [8] * 4
        assert trial["versions"]["sglang"] == "0.5.11"
    assert [patch["state"] for patch in result["run"]["hosts"][0]["patches"]] == ["in place"]
    _, batched, *patched = result["serving"]["answers"]
    assert batched["verdict"] in ("same", "noise")
    assert batched["shift"] is not None
    assert [(row["verdict"], row["changed"]) for row in patched] == [("changed", 2)] * 2


def test_conversations_are_held_and_the_engines_own_figures_recorded(running):
    asks = [{"role": "user", "content": f"Say {word}.", "expect": "☃"} for word in ("hi", "bye")]
    running.project.write("talk.jsonl", json.dumps({"messages": asks, "max_tokens": 3}))
    talk = ("load", "sglang", "--prompts", "talk.jsonl", "--sessions", 1)
    found = running.project.json(*talk, expect=1)["serving"]
    (checks,), (level,) = found["checks"], found["levels"]
    assert [checks[each]["kinds"]["wrong_value"] for each in ("loaded", "alone")] == [1, 1]
    assert (level["completed"], level["retractions"]) == (2, 0)
    assert 0.2 < level["cache_hit_rate"] < 1  # the second turn finds the first


def test_a_trace_leads_from_an_operator_to_its_phase_shapes_and_line(running, tmp_path):
    profile = ("profile", "sglang", "--concurrency", 1, "--output-len", 2, "--input-len", 8)
    unbounded = ("--max-memory", "1024GiB")  # a CPU is busy for long, with few calls
    out = Path(running.project.json(*profile, *unbounded, expect=1)["folder"], "out")
    (tmp_path / "t").write_text(with_launches(*(out / "traces").iterdir()))
    sites = traces.summarize(tmp_path / "t", "t", out / "sources").sites
    gathers = [s for s in sites if (s.operator, s.phase) == ("aten::index", "decode")]
    keys = next(site for site in gathers if site.code.startswith("per_req_key = k_cache["))
    assert keys.shapes.startswith("bf16[8193, 3, 64]")
    assert {"prefill", "decode"} <= {site.phase for site in sites}

    running.project.run("pull", keys.source, "--to", tmp_path, "--python", PYTHON)
    (pulled,) = tmp_path.rglob("torch_native_backend.py")
    assert pulled.read_text().splitlines()[keys.lines[0] - 1].strip() == keys.code
