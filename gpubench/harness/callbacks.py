"""Python functions as the library's callbacks. No exception may cross it: it would not see one."""

import ctypes
import json
import os
import sys
import traceback
from typing import Any, Callable, Optional

from .library import Check, Generate, Step, Variant, encode, library

_TO_COMPILE_MS = 60_000


class Callbacks:
    """Those of one variant."""

    def __init__(self, may_compile: bool = False) -> None:
        self._may_compile = may_compile and os.environ.get("GPUBENCH_PULSE") == "1"
        self._interruption: Optional[BaseException] = None
        self._functions: list[Callable[..., object]] = []

    def step(self, function: Callable[[], object]) -> Any:
        number = self._register(function)
        return Step(lambda *_: self._call(number))

    def launch(self, function: Callable[[], object]) -> Any:
        """A runner that looks out for hangs is told that the first may take long, as in Triton."""

        def announced() -> None:
            if not self._may_compile:
                function()
                return
            self._may_compile = False
            _pulse(_TO_COMPILE_MS)
            function()
            _pulse(0)

        return self.step(announced if self._may_compile else function)

    def generate(self, function: Callable[[int], object]) -> Any:
        number = self._register(function)
        return Generate(lambda _, seed: self._call(number, seed))

    def check(self, function: Callable[[], float]) -> Any:
        def store(error: Any) -> None:
            error[0] = float(function())

        number = self._register(store)
        return Check(lambda _, error: self._call(number, error))

    def measure(self, variant: Variant) -> None:
        # A Ctrl-C that comes while the library runs is raised as the next callback begins, ahead
        # of any `try` there, and ctypes would only print it.
        def remember(unraisable: Any) -> None:
            if isinstance(unraisable.exc_value, Exception):
                usual(unraisable)
            else:
                self._interruption = unraisable.exc_value

        usual, sys.unraisablehook = sys.unraisablehook, remember
        try:
            library().gpubench_measure(ctypes.byref(variant))
        finally:
            sys.unraisablehook = usual
            # A ctypes callback refers to itself, and would hold their GPU memory until collected.
            self._functions.clear()
        if self._interruption:
            raise self._interruption

    def _register(self, function: Callable[..., object]) -> int:
        self._functions.append(function)
        return len(self._functions) - 1

    def _call(self, number: int, *arguments: object) -> int:
        try:
            if self._interruption:
                raise self._interruption
            self._functions[number](*arguments)
        except BaseException as error:
            if isinstance(error, Exception):
                traceback.print_exc()
            else:
                self._interruption = error
            library().gpubench_explain(describe(error))
            return 1
        return 0


def _pulse(quiet_ms: int) -> None:
    """As in src/pulse.h."""
    line = json.dumps({"event": "pulse", "quiet_ms": quiet_ms})
    os.write(int(os.environ["GPUBENCH_FD"]), f"{line}\n".encode())


def describe(error: BaseException) -> bytes:
    return encode(f"{type(error).__name__}: {error}")
