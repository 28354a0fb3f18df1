"""The Python face of the timing library; bench.cuh is the same in C++."""

import ctypes
import functools
import sys
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable, Optional, TypeVar

from . import values
from .gpu import Skip, release_cached_memory, stream
from .library import CPU, GPU, UNGATED, Check, Step, Variant, encode, library

Body = TypeVar("Body", bound=Callable[..., None])


class Case:
    """A variant is measured when it is named, under the work, check and reset last set.

    A variant is a callable without arguments. One that calls a C function passes it `stream()`.
    """

    def __init__(self, baseline: str) -> None:
        self._baseline = baseline
        self._bytes = self._flops = self._tolerance = 0.0
        self._check: Optional[Callable[[Any], float]] = None
        self._outputs: Sequence[Any] = ()
        self._reset: Optional[Callable[[], object]] = None

    def work(self, bytes: float = 0, flops: float = 0) -> None:
        """The bytes that one launch must move, and the operations that it must do."""
        self._bytes, self._flops = bytes, flops

    def expect(self, expected: Any, tolerance: float = 0, *, output: Any = None) -> None:
        """`output`, or else what the variant returns, must be this close by `harness.error`."""
        if output is None:
            self.check(lambda returned: values.error(returned, expected), tolerance)
        else:
            self.check(lambda _: values.error(output, expected), tolerance, outputs=[output])

    def check(
        self, error: Callable[[Any], float], tolerance: float, *, outputs: Sequence[Any] = ()
    ) -> None:
        """`error(what the variant returned)` must be at most `tolerance`.

        `outputs` are poisoned before the launches that are checked.
        """
        self._check, self._tolerance, self._outputs = error, tolerance, outputs

    def reset(self, restore: Optional[Callable[[], object]]) -> None:
        """For work in place: restores what a launch consumes, ahead of every one and untimed."""
        self._reset = restore

    def gpu(self, name: str, launch: Callable[[], object]) -> None:
        self._measure(name, GPU, launch)

    def ungated(self, name: str, run: Callable[[], object]) -> None:
        """For work that waits for the GPU. `gpu` would find that out, at the GPU's expense."""
        self._measure(name, UNGATED, run)

    def cpu(self, name: str, run: Callable[[], object]) -> None:
        self._measure(name, CPU, run)

    def skip(self, name: str, reason: str) -> None:
        """Skips one variant. To skip the rest of the case, raise Skip."""
        library().gpubench_skip(encode(name), name == self._baseline, encode(reason))

    def wants(self, name: str) -> bool:
        """Whether the user's filters select a variant, for one whose set-up is dear."""
        return bool(library().gpubench_variant_selected(encode(name)))

    def _measure(self, name: str, kind: int, run: Callable[[], object]) -> None:
        calls = _Calls(run, self._check, self._outputs)
        variant = Variant(
            size=ctypes.sizeof(Variant),
            name=encode(name),
            kind=kind,
            baseline=name == self._baseline,
            bytes=self._bytes,
            flops=self._flops,
            tolerance=self._tolerance,
            stream=stream(),
            launch=Step(lambda *_: calls.guard(calls.launch)),
            poison=Step(lambda *_: calls.guard(calls.poison)),
        )
        if self._check:
            variant.check = Check(lambda _, error: calls.guard(calls.check, error))
        if restore := self._reset:
            variant.reset = Step(lambda *_: calls.guard(restore))
        calls.measure(variant)


class _Calls:
    """One variant's callbacks. No exception may cross the C library, which would not see it."""

    def __init__(self, run: Callable[[], object], error: Any, outputs: Sequence[Any]) -> None:
        self._run, self._error, self._outputs = run, error, outputs
        self._returned: Any = None
        self._interruption: Optional[BaseException] = None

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
        if self._interruption:
            raise self._interruption

    def launch(self) -> None:
        # Dropped first, so that PyTorch reuses its block and does not call cudaMalloc in a burst.
        self._returned = None
        self._returned = self._run()

    def poison(self) -> None:
        for output in self._outputs:
            values.poison(output)
        # The next launch will get the block that the last one returned, right answer and all.
        if values.is_tensor(self._returned):
            kind, shape = self._returned.new_empty(0), self._returned.shape
            self._returned = None
            values.poison(kind.new_empty(shape))

    def check(self, error: Any) -> None:
        error[0] = float(self._error(self._returned))

    def guard(self, function: Callable[..., object], *arguments: object) -> int:
        try:
            if self._interruption:
                raise self._interruption
            function(*arguments)
        except BaseException as error:
            if isinstance(error, Exception):
                traceback.print_exc()
            else:
                self._interruption = error
            library().gpubench_explain(_describe(error))
            return 1
        return 0


class Bench:
    """Speed-ups are given over the variant named `baseline`."""

    def __init__(self, baseline: str = "") -> None:
        self._baseline = baseline
        self._cases: list[tuple[bytes, Callable[[Case], None]]] = []

    def add(self, params: Mapping[str, object], body: Callable[..., None]) -> None:
        """`run` will call `body(case, **params)` if the case is selected."""
        name = encode(" ".join(f"{key}={value}" for key, value in params.items()) or "default")
        if library().gpubench_case_selected(name):
            self._cases.append((name, functools.partial(body, **params)))

    def cases(self, shapes: Iterable[Mapping[str, object]]) -> Callable[[Body], Body]:
        """A decorator that adds its function once for each of `shapes`."""

        def add_all(body: Body) -> Body:
            for params in shapes:
                self.add(params, body)
            return body

        return add_all

    def run(self) -> int:
        """Returns the script's exit status."""
        library().gpubench_begin(len(self._cases))
        for name, body in self._cases:
            if library().gpubench_begin_case(name):
                self._run_case(body)
                release_cached_memory()
            library().gpubench_end_case()
        return int(library().gpubench_end())

    def _run_case(self, body: Callable[[Case], None]) -> None:
        try:
            body(Case(self._baseline))
        except Skip as reason:
            library().gpubench_skip(b"", False, encode(str(reason)))
        except Exception as error:
            traceback.print_exc()
            library().gpubench_fail(b"", False, _describe(error))


def _describe(error: BaseException) -> bytes:
    return encode(f"{type(error).__name__}: {error}")
