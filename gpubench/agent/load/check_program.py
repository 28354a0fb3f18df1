"""`check_program.py FILE FUNCTION CASES`, in the user's Python: reports why each case is wrong."""

import inspect
import json
import os
import runpy
import sys
import traceback
from typing import Any, Callable


def reason(function: Callable[..., object], arguments: list[Any]) -> str:
    """A damaged reply often makes a check raise, so an exception is a verdict like any other."""
    try:
        verdict = function(*arguments)
    except Exception as error:
        if isinstance(error, AssertionError) and str(error):
            return str(error)
        return _described(
            error, function.__code__.co_filename if inspect.isfunction(function) else ""
        )
    if verdict is None or isinstance(verdict, bool):
        return "it returned False" if verdict is False else ""
    if not isinstance(verdict, str):
        sys.exit(f"it returned {verdict!r:.80}; return True, False, None or a reason as a string")
    return verdict


def _described(error: Exception, file: str) -> str:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return " at ".join([repr(error), *(f"line {each.lineno}: {each.line}" for each in own[-1:])])


def main(file: str, name: str, cases: str) -> None:
    try:
        function = runpy.run_path(file).get(name)
    except Exception as error:
        sys.exit(_described(error, file))
    if not callable(function):
        sys.exit(f"{file} has no function {name}")
    parameters = inspect.signature(function).parameters.values()
    wanted = sum(each.default is each.empty for each in parameters)
    if wanted not in (1, 2):
        sys.exit(f"{name} must take (messages) or (messages, line)")
    with open(cases) as given, open(int(os.environ["GPUBENCH_FD"]), "w") as reports:
        for arguments in json.load(given):
            print(json.dumps(reason(function, arguments[:wanted])), file=reports)


if __name__ == "__main__":
    del sys.path[0]  # this folder, whose modules would hide the user's packages
    main(*sys.argv[1:])
