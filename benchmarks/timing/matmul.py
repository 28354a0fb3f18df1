"""A kernel that outlasts a turn and fills every SM: the hard case for timing on a shared GPU."""

import sys

import torch

from gpubench import harness

bench = harness.Bench()


@bench.cases([{"n": 12288}])
def square(case: harness.Case, n: int) -> None:
    x = torch.randn(n, n, device="cuda", dtype=torch.bfloat16)
    out = torch.empty_like(x)
    case.expect(x[:8].float() @ x.float(), tolerance=0.01, output=out[:8])
    case.gpu("matmul", lambda: torch.matmul(x, x, out=out))


sys.exit(bench.run())
