"""Keeps a server under a light load: one streamed request, a second of rest, and so on.

    python benchmarks/timing/light_load.py http://127.0.0.1:30000

Like neighbour.cu, it prints when each step began and ended, and stops when its input closes. A step
is the time between two chunks of an answer.
"""

import json
import select
import sys
import time
import urllib.request
from itertools import pairwise

PROMPT_TOKENS, ANSWER_TOKENS, REST_S = 16_384, 128, 1.0


def ask(url: str) -> None:
    sampling = {"max_new_tokens": ANSWER_TOKENS, "ignore_eos": True, "temperature": 0}
    prompt = [100 + index % 1000 for index in range(PROMPT_TOKENS)]
    body = json.dumps({"input_ids": prompt, "sampling_params": sampling, "stream": True})
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{url}/generate", body.encode(), headers)
    ) as answer:
        times = [time.monotonic() for line in answer if line.startswith(b"data: {")]
    for began, ended in pairwise(times):
        print(began, ended, flush=True)


if __name__ == "__main__":
    while not select.select([sys.stdin], [], [], REST_S)[0]:
        ask(sys.argv[1])
