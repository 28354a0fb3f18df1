"""PyTorch and Triton callables, right and wrong."""

import sys

from gpubench import harness

harness.require_gpu()
torch, triton = harness.require("torch"), harness.require("triton")
tl = harness.require("triton.language")

BLOCK = 1024
bench = harness.Bench(baseline="torch")


@triton.jit
def double_kernel(x, out, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, 2 * tl.load(x + at))


@bench.cases([{"n": 1 << 22}])
def double(case, n):
    x = torch.randn(n, device="cuda", dtype=torch.bfloat16)
    out = torch.empty_like(x)
    case.work(bytes=4 * n)
    case.expect(x.float() * 2)
    case.gpu("torch", lambda: x + x)
    case.gpu("inherits", lambda: torch.empty_like(x))
    case.gpu("waits", lambda: x * torch.tensor(2, device="cuda").item())
    case.gpu("wrong", lambda: 3 * x)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.add(x, x, out=out)
    case.expect(x.float() * 2, output=out)
    case.gpu("graph", graph.replay)
    case.gpu("triton", lambda: double_kernel[(n // BLOCK,)](x, out, BLOCK))
    case.gpu("half done", lambda: double_kernel[(n // BLOCK // 2,)](x, out, BLOCK))
    with torch.cuda.stream(torch.cuda.Stream()):
        case.gpu("side stream", lambda: torch.add(x, x, out=out))


sys.exit(bench.run())
