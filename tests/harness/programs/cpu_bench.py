"""cpu_bench.cu is the same bench in C++. With an argument, both are a test program."""

import math
import sys
from array import array

from gpubench import harness


def run_tests(which):
    tests = harness.Tests()
    if which != "none":

        @tests.cpu
        def adds():
            harness.expect_close([2.0], [1 + 1])

    if which == "nan":

        @tests.cpu
        def is_close():
            harness.expect_close([math.nan], [1], 9)

    if which in ("nan", "gpu"):

        @tests.gpu
        def launches():
            pass

    return tests.finish()


if sys.argv[1:]:
    sys.exit(run_tests(sys.argv[1]))
bench = harness.Bench(baseline="right")


def throw(error):
    raise error


@bench.cases({"batch": batch, "S": length} for batch in (1, 16) for length in (1024, 10240))
def shapes(case, **_):
    case.work(bytes=8, flops=2)
    case.expect([1.0, 2.0])
    case.cpu("right", lambda: [1.0, 2.0])
    case.gpu("kernel", lambda: None)
    case.skip("naive", 'too "long"\n\\ größe')


@bench.cases([{"what": "checks", "scale": 0.5, "id": "010"}])
def checks(case, **_):
    out = [0.0, 0.0]

    def write(*values):
        out[:] = values

    case.cpu("unchecked", lambda: None)
    case.expect([0.001, 0.002], 0.01, output=out)
    case.cpu("close", lambda: write(0.001, 0.00201))
    case.cpu("half done", lambda: write(0.001, out[1]))
    case.cpu("zeros", lambda: write(0.0, 0.0))
    case.cpu("infinite", lambda: write(0.001, math.inf))
    case.cpu("short", lambda: write(0.001))
    once = [lambda: write(0.001, 0.002)]
    case.cpu("right once", lambda: once and once.pop()())
    case.cpu("throws", lambda: throw(RuntimeError("out of luck")))
    for _ in range(2):
        case.cpu("twice", lambda: write(0.001, 0.002))

    parents = array("i", [0, 0])

    def move(to):
        parents[:] = array("i", [to(parent) for parent in parents])

    case.expect([-1, -1], output=parents)
    case.cpu("writes no integer", lambda: None)
    case.reset(lambda: move(lambda _: 0))
    case.cpu("in place", lambda: move(lambda parent: parent - 1))


bench.add({"what": "broken"}, lambda case, what: throw(RuntimeError("no input")))
bench.add({"what": "skipped"}, lambda case, what: throw(harness.Skip("not today")))
sys.exit(bench.run())
