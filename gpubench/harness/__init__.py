"""Benches and tests in Python, timed by the same library as those in C++.

    from gpubench import harness

    bench = harness.Bench(baseline="torch")

    @bench.cases({"n": n} for n in (1 << 16, 1 << 24))
    def double(case, n):
        harness.needs(24 * n)
        case.generate(lambda seed: {"x": torch.randn(n, device="cuda")})
        case.reference(lambda x: x + x)
        case.work(bytes=8 * n, flops=n)
        case.gpu("torch", lambda x: 2 * x)

    sys.exit(bench.run())

It needs Python 3.9 and nothing else; PyTorch and NumPy are used only on values that are theirs.
"""

from .bench import Bench, Case
from .gpu import Skip, has_gpu, kernels, needs, pace, require, require_gpu, skip, stream
from .parameters import param
from .testing import Tests, expect_close
from .values import error, poison

__all__ = [
    "Bench",
    "Case",
    "Skip",
    "Tests",
    "error",
    "expect_close",
    "has_gpu",
    "kernels",
    "needs",
    "pace",
    "param",
    "poison",
    "require",
    "require_gpu",
    "skip",
    "stream",
]
