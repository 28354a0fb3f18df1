"""Runs an engine's own kernel beside a new one, and reports the largest error between them.

A CUDA graph replays no Python, and reading the GPU would break a capture. So the comparison and
its tally are GPU work, which ends with a copy to pinned memory, and a thread reports from there.
"""

import functools
import json
import math
import os
import threading
import time
from pathlib import Path
from typing import Callable, Optional

import torch
from torch import Tensor

TOLERANCE = 0.01  # kTolerance in verify_attn/inputs.cuh
_PERIOD_S = 0.5


class Shadow:
    def __init__(self, device: torch.device) -> None:
        self._tally = torch.zeros(2, dtype=torch.float64, device=device)  # rows, largest error
        self._seen = self._tally.cpu().pin_memory() if self._tally.is_cuda else self._tally.clone()
        threading.Thread(target=self._report, daemon=True).start()

    def check(self, out: Tensor, reference: Callable[[Tensor], None]) -> None:
        """`reference` fills a tensor of `out`'s shape, which the server then gets in its place."""
        expected = torch.empty_like(out, dtype=torch.float32)
        reference(expected)
        # As in the kernel's tests: a row's largest difference, over its largest value.
        errors = (out - expected).abs().amax(-1) / expected.abs().amax(-1).clamp_min(1e-30)
        errors = errors.nan_to_num(nan=math.inf, posinf=math.inf)
        counted = expected.isfinite().all(-1)  # the padding of a batch may be NaN
        rows, largest = self._tally
        rows.add_(counted.sum())
        largest.copy_(largest.maximum(errors.where(counted, 0).max()))
        self._seen.copy_(self._tally, non_blocking=True)
        out.copy_(expected)

    def _report(self) -> None:
        file = Path(os.environ.get("GPUBENCH_OUT", "."), f"verify_attn-shadow-{os.getpid()}.json")
        saved, said_rows, said_error = 0, 0, 0.0
        while True:
            time.sleep(_PERIOD_S)
            rows, largest = self._seen.tolist()
            if rows == saved:
                continue
            if largest > said_error or rows >= 4 * said_rows:  # an exact kernel has no error
                verdict = "within" if largest <= TOLERANCE else "OVER"
                print(
                    f"verify_attn's shadow on {self._tally.device}: the largest error is"
                    f" {largest:.2g} in {rows:,.0f} rows, {verdict} its tolerance of {TOLERANCE}",
                    flush=True,
                )
                said_rows, said_error = rows, largest
            tally = {"rows": int(rows), "largest_error": largest, "tolerance": TOLERANCE}
            file.with_suffix(".new").write_text(json.dumps(tally))
            file.with_suffix(".new").replace(file)
            saved = rows


@functools.cache
def shadow_on(device: torch.device) -> Optional[Shadow]:
    """One for all of a worker's backends, if VERIFY_ATTN_SHADOW asks for it."""
    wanted = os.environ.get("VERIFY_ATTN_SHADOW", "").lower() not in ("", "0", "false")
    return Shadow(device) if wanted else None
