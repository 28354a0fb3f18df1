"""Waiting for something to become true, in place of sleeping and hoping."""

import glob
import time


def wait_until(condition, what="the condition", timeout_s=60.0):
    """Returns the first true value of `condition()`, or fails the test."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s:g} s in vain for {what}"
        time.sleep(0.02)
    return value


def matches(folder, pattern):
    """For a tree that is changing. `Path.glob` raises if a folder vanishes during its search."""
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    return [folder / name for name in names]
