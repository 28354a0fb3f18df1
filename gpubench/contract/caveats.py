"""Codes for the warnings that bear on a verdict, so that no verdict rests on a warning's words.

They travel as `caveats`, beside `warnings`. The harness has the same codes.
"""

NOT_CORRECTED = "not-corrected"  # another process's time may be in the figure
UPPER_BOUND = "upper-bound"  # likewise, and the true time is certainly no longer
CORRECTED = "corrected"  # that time was taken out, but not the cost of resuming after it

RULE_OUT_A_VERDICT = frozenset({NOT_CORRECTED, UPPER_BOUND})
