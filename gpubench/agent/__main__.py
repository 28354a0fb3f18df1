"""The host's entry point: `serve [expect-job]`, or `MODULE:FUNCTION ARGUMENT…` for a supervisor.

An old Python 3 must be able to parse this file, in order to decline it.
"""

import gc
import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("{} is Python {}.{}".format(sys.executable, *sys.version_info[:2]))
    gc.set_threshold(200000, 20, 20)  # collecting what imports create only delays the first answer
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    if sys.argv[1] == "serve":
        from gpubench.agent.serve import serve

        serve(expect_job=sys.argv[2:] == ["expect-job"])
    from gpubench.agent.calls import named

    named(sys.argv[1])(*sys.argv[2:])
