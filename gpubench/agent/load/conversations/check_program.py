"""`check_program.py FILE FUNCTION CASES`, in the user's Python: reports why each case is wrong."""

import inspect
import json
import os
import runpy
import sys
import traceback
from contextlib import suppress
from typing import Any, Callable


def reason(function: Callable[..., object], arguments: list[Any]) -> str:
    """A damaged reply often makes a check raise, so an exception is a verdict like any other.

    No reply can make a name or a module go missing: that is the function's own mistake.
    """
    try:
        verdict = function(*arguments)
    except Exception as error:
        if isinstance(error, AssertionError) and str(error):
            return str(error)
        file = function.__code__.co_filename if inspect.isfunction(function) else ""
        if type(error) is NameError or isinstance(error, ImportError):
            sys.exit(_described(error, file))
        return _described(error, file)
    if verdict is None or isinstance(verdict, bool):
        return "it returned False" if verdict is False else ""
    if not isinstance(verdict, str):
        sys.exit(f"it returned {verdict!r:.80}; return True, False, None or a reason as a string")
    return verdict


def _described(error: Exception, file: str) -> str:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return " at ".join([repr(error), *(f"line {each.lineno}: {each.line}" for each in own[-1:])])


def arguments_of(function: Callable[..., object], name: str) -> int:
    """A second one that has a default is the user's own option, unless it is named `line`."""
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        sys.exit(f"{name} must be a plain function, without `async` or `yield`")
    signature = inspect.signature(function)
    for count in (2, 1) if list(signature.parameters)[1:2] == ["line"] else (1, 2):
        with suppress(TypeError):
            signature.bind(*range(count))
            return count
    sys.exit(f"{name} must take (messages) or (messages, line)")


def main(file: str, name: str, cases: str) -> None:
    try:
        function = runpy.run_path(file).get(name)
    except Exception as error:
        sys.exit(_described(error, file))
    if not callable(function):
        sys.exit(f"{file} has no function {name}")
    wanted = arguments_of(function, name)
    with open(cases) as given, open(int(os.environ["GPUBENCH_FD"]), "w") as reports:
        for arguments in json.load(given):
            print(json.dumps(reason(function, arguments[:wanted])), file=reports)


if __name__ == "__main__":
    del sys.path[0]  # this folder, whose modules would hide the user's packages
    main(*sys.argv[1:])
