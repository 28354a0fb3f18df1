"""Noise and damage in the real SGLang's answers, and its stream, figures and traces."""

import difflib

BACKEND = "srt/layers/attention/torch_native_backend.py"
PROMPTS = '"Once upon a time"\n{"messages": [{"role": "user", "content": "Describe a city."}]}\n'


def test_batching_is_noise_and_a_patch_that_damages_attention_is_not(sglang):
    project = sglang.project
    project.run("pull", f"sglang:{BACKEND}", "--to", project.folder / "pulled")
    sound = (project.folder / "pulled/sglang" / BACKEND).read_text()
    # Decoding loses the oldest token of each request.
    start, tokens, rest = sound.rpartition("req_to_token[req_pool_idx, :seq_len_kv]")
    damaged = start + tokens.replace(":seq", "1:seq") + rest
    sides = (text.splitlines(keepends=True) for text in (sound, damaged))
    diff = difflib.unified_diff(*sides, f"a/sglang/{BACKEND}", f"b/sglang/{BACKEND}")
    project.write("damage.diff", "".join(diff).encode())
    project.write("prompts.jsonl", PROMPTS)

    vary = ("--vary", "patches=null,damage.diff", "--set", "args.dtype=float32", "--replace")
    load = ("--prompts", "prompts.jsonl", "--requests", 2, "--output-len", 8, "--repeats", 1)
    result = project.json("ab", "sglang", *vary, *load, "--warmup", 0)
    print(project.run("show").stdout)
    _, batched, *patched = result["serving"]["answers"]
    assert batched["verdict"] in ("same", "noise")
    assert batched["shift"] is not None
    assert [(row["verdict"], row["changed"]) for row in patched] == [("changed", 2)] * 2
