"""The host's entry point: `serve`, or `MODULE:FUNCTION ARGUMENT…` for a supervisor.

An old Python 3 must be able to parse this file, in order to decline it.
"""

import os
import sys

TOO_OLD = 86

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit(TOO_OLD)
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    if sys.argv[1] == "serve":
        from gpubench.agent.serve import serve

        serve()
    from gpubench.agent.calls import named

    named(sys.argv[1])(*sys.argv[2:])
