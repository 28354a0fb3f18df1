"""The Python face of the timing library; bench.cuh is the same in C++."""

import ctypes
import functools
import traceback
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Callable, Optional, TypeVar

from .arguments import UnknownParameter
from .callbacks import Callbacks, describe
from .gpu import Skip, release_cached_memory, stream
from .library import CPU, GPU, UNGATED, Variant, encode, library
from .own_buffers import OwnCheck
from .problem import PerOutput, Problem

Body = TypeVar("Body", bound=Callable[..., None])


class Case:
    """A variant is measured when it is named, under the work, reference or check, and reset last
    set. One that calls a C function passes it `stream()`.
    """

    def __init__(self, baseline: str) -> None:
        self._baseline = baseline
        self._bytes = self._flops = 0.0
        self._problem = Problem()
        self._check: Optional[OwnCheck] = None
        self._reset: Optional[Callable[[], object]] = None

    def work(self, bytes: float = 0, flops: float = 0) -> None:
        """The bytes that one launch must move, and the operations that it must do."""
        self._bytes, self._flops = bytes, flops

    def generate(
        self, make: Callable[[int], Mapping[str, Any]], *, in_place: Collection[str] = ()
    ) -> None:
        """`make(seed)` returns the inputs by name. PyTorch, NumPy and `random` are seeded first.

        The reference and the variants are passed those that their parameters name. Only the inputs
        named in `in_place` may be changed, and they are outputs too.
        """
        self._problem.set_inputs(make, [in_place] if isinstance(in_place, str) else in_place)

    def outputs(self, **like: Any) -> None:
        """Declares outputs, each shaped like the value given, for a reference that writes them."""
        self._problem.add_outputs(like)

    def workspace(self, **like: Any) -> None:
        """Declares scratch memory, by its bytes or by a value that it is shaped like.

        It is poisoned ahead of every launch.
        """
        self._problem.add_workspaces(like)

    def reference(
        self,
        solve: Callable[..., Any],
        *,
        atol: PerOutput = None,
        rtol: PerOutput = None,
        sampled: bool = False,
    ) -> None:
        """`solve` returns the right output, which is named `out`, or a dict of several.

        A variant returns them too, or writes to the parameters of their names. Each element must be
        within atol + rtol * |expected|; the defaults are `torch.testing.assert_close`'s. With
        `sampled`, `solve` writes only some rows of declared `outputs`.
        """
        self._problem.set_reference(solve, atol, rtol, sampled)
        self._check = None

    @property
    def arrays(self) -> dict[str, Any]:
        """The harness's arrays by name, for capturing a graph. Their addresses never change."""
        return self._problem.arrays()

    def expect(self, expected: Any, tolerance: float = 0, *, output: Any = None) -> None:
        """For a bench that keeps its own buffers, whose variants take no arguments.

        `output`, or else what the variant returns, must be this close by `harness.error`.
        """
        self._check = OwnCheck.against(expected, tolerance, output)

    def check(
        self, error: Callable[[Any], float], tolerance: float, *, outputs: Sequence[Any] = ()
    ) -> None:
        """`error(what the variant returned)` must be at most `tolerance`.

        `outputs` are poisoned before the launches that are checked.
        """
        self._check = OwnCheck(error, tolerance, outputs)

    def reset(self, restore: Optional[Callable[[], object]]) -> None:
        """For work in place: restores what a launch consumes, ahead of every one and untimed."""
        self._reset = restore

    def gpu(self, name: str, launch: Callable[..., object]) -> None:
        self._measure(name, GPU, launch)

    def ungated(self, name: str, run: Callable[..., object]) -> None:
        """For work that waits for the GPU. `gpu` would find that out, at the GPU's expense."""
        self._measure(name, UNGATED, run)

    def cpu(self, name: str, run: Callable[..., object]) -> None:
        self._measure(name, CPU, run)

    def skip(self, name: str, reason: str) -> None:
        """Skips one variant. To skip the rest of the case, raise Skip."""
        library().gpubench_skip(encode(name), name == self._baseline, encode(reason))

    def wants(self, name: str) -> bool:
        """Whether the user's filters select a variant, for one whose set-up is dear."""
        return bool(library().gpubench_variant_selected(encode(name)))

    def _measure(self, name: str, kind: int, run: Callable[..., object]) -> None:
        if not self.wants(name):
            return
        callbacks = Callbacks(may_compile=kind != CPU)
        variant = Variant(
            size=ctypes.sizeof(Variant),
            name=encode(name),
            kind=kind,
            baseline=name == self._baseline,
            bytes=self._bytes,
            flops=self._flops,
            stream=stream(),
            launch=callbacks.step(run),
        )
        if self._check:
            self._check.attach(variant, callbacks, run, self._reset)
        elif self._problem.has_reference:
            try:
                self._problem.attach(variant, callbacks, run)
            except UnknownParameter as error:
                library().gpubench_fail(variant.name, variant.baseline, encode(str(error)))
                return
        if self._reset:
            variant.reset = callbacks.step(self._reset)
        callbacks.measure(variant)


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
        case = Case(self._baseline)
        try:
            body(case)
        except Skip as reason:
            library().gpubench_skip(b"", False, encode(str(reason)))
        except Exception as error:
            traceback.print_exc()
            library().gpubench_fail(b"", False, describe(error))
        finally:
            # A closure that names `case` would hold its GPU memory until the next collection.
            vars(case).clear()
