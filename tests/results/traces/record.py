"""Records the trace beside this file on a GPU, and PyTorch's own tally of it: `record.py FOLDER`.

The loop decodes with two attention layers whose fp8 cache is cast whole at every step. Like an
engine, it runs some steps eagerly and some from a CUDA graph.
"""

import json
import sys

import torch
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu
from torch.profiler import ProfilerActivity, profile, record_function

BATCH, HEADS, CONTEXT, HEAD, LAYERS = 8, 16, 8192, 128, 2
WIDTH = HEADS * HEAD


def random(*shape):
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16) / 50


weights = [random(WIDTH, WIDTH) for _ in range(LAYERS)]
caches = [random(BATCH, HEADS, CONTEXT, HEAD).to(torch.float8_e4m3fn) for _ in range(LAYERS)]
embedding = random(BATCH, WIDTH)


def step():
    x = embedding
    for weight, cache in zip(weights, caches, strict=True):
        query = (rms_norm(x, [WIDTH]) @ weight).view(BATCH, HEADS, 1, HEAD)
        keys = cache.to(torch.bfloat16)
        x = x + silu(scaled_dot_product_attention(query, keys, keys).reshape(BATCH, WIDTH) @ weight)
    return x.argmax(-1)


step()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    tokens = step()

activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
with profile(activities=activities, with_stack=True) as profiler:
    for _ in range(2):
        with record_function("decode"):
            step().cpu()
    for _ in range(4):
        graph.replay()
        tokens.cpu()
profiler.export_chrome_trace(f"{sys.argv[1]}/decode-TP-0.trace.json.gz")

tally = {
    row.key: {"calls": row.count, "total_us": row.self_device_time_total}
    for row in profiler.key_averages()
    if row.device_type == torch.autograd.DeviceType.CUDA and row.key != "decode"
}
with open(f"{sys.argv[1]}/decode-tally.json", "w") as file:
    json.dump(tally, file, indent=1)
