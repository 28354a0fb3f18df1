"""A case that keeps its own buffers, and gives expected values or a check function."""

import array
import sys
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple, Optional

from . import library as c
from . import values
from .callbacks import Callbacks
from .gpu import pace
from .layouts import Layout, address_of, is_on_gpu, layout_of, packed

# As many as a variant that works in one call of eight needs to show itself.
_PROBES = 8


class OwnCheck(NamedTuple):
    error: Callable[[Any], float]
    tolerance: float
    outputs: Sequence[Any]
    expected: Any = None

    @classmethod
    def against(cls, expected: Any, tolerance: float, output: Any) -> "OwnCheck":
        if output is None:
            return cls(lambda returned: values.error(returned, expected), tolerance, (), expected)
        return cls(lambda _: values.error(output, expected), tolerance, [output], expected)

    def attach(
        self,
        variant: c.Variant,
        callbacks: Callbacks,
        run: Callable[[], object],
        reset: Optional[Callable[[], object]],
    ) -> None:
        launches = _Launches(self, run, reset)
        variant.tolerance = self.tolerance
        variant.arrays, variant.array_count = launches.arrays, len(launches.arrays)
        variant.launch = callbacks.launch(launches.launch)
        variant.poison = callbacks.step(launches.poison)
        variant.locate = callbacks.step(launches.locate)
        variant.check = callbacks.check(launches.check)


class _Launches:
    """Of one variant, whose outputs are those that the check names, or else what it returns."""

    def __init__(
        self, check: OwnCheck, run: Callable[[], object], reset: Optional[Callable[[], object]]
    ) -> None:
        self._check, self._run, self._reset = check, run, reset
        self.arrays = (c.Array * max(len(check.outputs), 1))()
        self._returned: Any = None
        self._rewrites_its_own = self._probed = False
        self._held: list[Any] = []
        self._expected: Any = None
        self._layouts: list[Layout] = []

    def launch(self) -> None:
        # Dropped first, so that PyTorch reuses its block and does not call cudaMalloc in a burst.
        self._returned = None
        self._returned = self._run()

    def poison(self) -> None:
        for output in self._check.outputs:
            values.poison(output)
        if self._rewrites_its_own:
            values.poison(self._returned)
        elif not any(self._returned is output for output in self._check.outputs):
            self._held, self._returned = [self._returned], None
            values.poison_next(self._held)

    def check(self) -> float:
        error = float(self._check.error(self._returned))
        if error <= self._check.tolerance and not self._probed:
            self._probed = True
            self._probe()
        return error

    def locate(self) -> None:
        """Tells the library where the outputs are. It can follow only tensors on the GPU."""
        outputs = self._check.outputs or [self._returned]
        for index, output in enumerate(outputs):
            known = self._check.expected is not None
            if values.is_tensor(output):
                # A copy can be compared, but the bench's own check would not look at it.
                whole = packed(output, "the output")
                followed = is_on_gpu(output) and (known or whole is output)
                self._held, layout = [whole], layout_of(output)
                if not self.arrays[index].name:
                    self.arrays[index] = layout.describe("output")
                    self.arrays[index].used = layout.elements(0, followed)
                    self._layouts = [*self._layouts[:index], layout]
                elif layout != self._layouts[index]:
                    raise ValueError(f"it returned {layout}, and earlier {self._layouts[index]}")
                self.arrays[index].used.data = address_of(whole)
            elif self.arrays[index].used.data:
                raise TypeError(f"it returned a {type(output).__name__}, and earlier a tensor")
            if known and self._expected is None:
                self._describe_expected(output)

    def _describe_expected(self, output: Any) -> None:
        expected = self._check.expected
        if values.is_tensor(output):
            expected = sys.modules["torch"].as_tensor(expected, device=output.device)
            if expected.is_complex() != output.is_complex():
                self._expected = expected
                return
        elif values.is_array(output):
            expected = sys.modules["numpy"].asarray(expected)
        else:
            expected = list(expected)
            whole = all(isinstance(value, int) and abs(value) < 2**63 for value in expected)
            expected = array.array("q" if whole else "d", expected)
        self._expected = packed(expected, "the expected output")
        layout = layout_of(self._expected)
        source = layout.elements(address_of(self._expected), is_on_gpu(self._expected))
        if not values.is_tensor(output):
            self.arrays[0] = layout.describe("output")
            self.arrays[0].used.type = source.type
        self.arrays[0].source = source

    def _probe(self) -> None:
        """A variant may return the same array from every launch, with the last answer still in it.

        That is poisoned ahead of each launch if the variant can rewrite it, which work in place
        cannot.
        """
        first = self._returned
        if self._check.outputs or not (values.is_tensor(first) or values.is_array(first)):
            return
        self._launch_alone()
        kept = self._returned
        if type(kept) is not type(first) or address_of(kept) != address_of(first):
            return
        try:
            right = kept.clone() if values.is_tensor(kept) else kept.copy()
            values.poison(kept)
        except (RuntimeError, ValueError):  # it is read-only, or a view with repeats
            return
        for _ in range(_PROBES):
            self._launch_alone()
            if self._check.error(self._returned) <= self._check.tolerance:
                self._rewrites_its_own = True
                return
            values.poison(kept)
        kept[...] = right
        self._launch_alone()
        c.library().gpubench_warn(
            b"returns memory that it does not rewrite, so a kept answer would pass"
        )

    def _launch_alone(self) -> None:
        if self._reset:
            self._reset()
        self.launch()
        if is_on_gpu(self._returned):
            sys.modules["torch"].cuda.synchronize()
            pace()
