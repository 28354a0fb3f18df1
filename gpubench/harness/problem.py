"""A case that gives a generator and a reference, and whose arrays the harness owns."""

import array
import itertools
import random
import sys
from collections.abc import Collection, Mapping
from typing import Any, Callable, Optional, Union

from . import library as c
from .arguments import Call
from .callbacks import Callbacks
from .gpu import has_gpu, pace
from .layouts import Owned, address_of, has_layout, is_on_gpu, packed
from .values import is_array, is_tensor, poison_next

PerOutput = Union[None, float, Mapping[str, float]]

SOLE_OUTPUT = "out"
_numbers = itertools.count(1)


class Problem:
    def __init__(self) -> None:
        self._make: Optional[Callable[[int], Mapping[str, Any]]] = None
        self._solve: Optional[Callable[..., Any]] = None
        # None for one that is owned; others are passed as they are.
        self._inputs: dict[str, Any] = {}
        self._owned: dict[str, Owned] = {}
        self._on_gpu = False
        self._atol: PerOutput = None
        self._rtol: PerOutput = None
        self._sampled = False
        self._number = 0
        # From the run of the reference that told the outputs' shapes, until it is used.
        self._first_answer: Optional[dict[str, Any]] = None

    @property
    def has_reference(self) -> bool:
        return self._solve is not None

    def set_inputs(
        self, make: Callable[[int], Mapping[str, Any]], in_place: Collection[str]
    ) -> None:
        self._make, self._solve, self._owned, self._inputs = make, None, {}, {}
        made = self._draw(c.TIMED_SEED)
        self._on_gpu = any(map(is_on_gpu, made.values()))
        for name, value in made.items():
            if _holds_arrays(value):
                raise TypeError(f"the arrays in {name} cannot be checked: give each its own name")
            # Beside inputs on the GPU, one on the host is meant to stay there.
            if has_layout(value) and is_on_gpu(value) == self._on_gpu:
                self._add(name, c.IN_PLACE if name in in_place else c.INPUT, value)
        if unknown := [name for name in in_place if name not in self._owned]:
            raise ValueError(f"in_place names {unknown[0]}, which is no array among the inputs")
        self._store_inputs(made)

    def add_outputs(self, like: Mapping[str, Any]) -> None:
        for name, value in like.items():
            self._add(name, c.OUTPUT, packed(value, name))

    def add_workspaces(self, like: Mapping[str, Any]) -> None:
        for name, value in like.items():
            self._add(name, c.WORKSPACE, self._bytes(value) if isinstance(value, int) else value)

    def set_reference(
        self, solve: Callable[..., Any], atol: PerOutput, rtol: PerOutput, sampled: bool
    ) -> None:
        self._require_inputs()
        self._solve, self._atol, self._rtol, self._sampled = solve, atol, rtol, sampled
        self._number, self._first_answer = next(_numbers), None
        if not self._named(c.OUTPUT):
            if sampled:
                raise ValueError("a sampled reference writes its rows to declared `outputs`")
            answer = self._run_reference()
            self.add_outputs({k: v for k, v in answer.items() if k not in self._named(c.IN_PLACE)})
            self._first_answer = None if self._named(c.IN_PLACE) else answer
            pace()
        outputs = self._outputs()
        for given in (atol, rtol):
            for name in given if isinstance(given, Mapping) else ():
                if name not in outputs:
                    raise ValueError(f"a tolerance is given for {name}; the outputs are {outputs}")

    def arrays(self) -> dict[str, Any]:
        return {name: owned.view(owned.on_gpu) for name, owned in self._owned.items()}

    def attach(self, variant: c.Variant, callbacks: Callbacks, run: Callable[..., Any]) -> None:
        on_gpu = variant.kind != c.CPU
        variant.reference = callbacks.step(self._reference)
        if on_gpu and not has_gpu():
            return
        arrays = (c.Array * len(self._owned))(
            *(self._describe(owned, on_gpu) for owned in self._owned.values())
        )
        call = self._bind(run, on_gpu)
        # With only inputs in place, what a variant returns is of no account.
        returns = bool(self._named(c.OUTPUT)) and not self._writes_outputs(call)
        returned: Any = None
        held: list[Any] = []

        def launch() -> None:
            nonlocal returned
            returned = call()

        def poison() -> None:
            # Dropped, so that PyTorch reuses their blocks and does not call cudaMalloc in a burst.
            nonlocal returned
            returned = None
            for described in arrays:
                described.returned = None
            poison_next(held)

        def locate() -> None:
            answer = self._by_name(returned, "it")
            for described, owned in zip(arrays, self._owned.values()):
                described.returned = None
                if owned.role == c.OUTPUT and answer:
                    value = answer[owned.name]
                    owned.require_layout(value, "it returned")
                    if is_on_gpu(value) != on_gpu:
                        raise ValueError(f"it returned {owned.name} on the wrong device")
                    held.append(value)
                    described.returned = address_of(value)

        variant.arrays, variant.array_count, variant.problem = arrays, len(arrays), self._number
        variant.generate = callbacks.generate(self._generate)
        variant.launch = callbacks.launch(launch if returns else call)
        if returns:
            variant.poison, variant.locate = callbacks.step(poison), callbacks.step(locate)

    def _bind(self, function: Callable[..., Any], on_gpu: bool) -> Call:
        views = {name: owned.view(on_gpu) for name, owned in self._owned.items()}
        return Call(function, self._inputs, views)

    def _writes_outputs(self, call: Call) -> bool:
        return any(name in call.names for name in self._named(c.OUTPUT))

    def _require_inputs(self) -> None:
        if not self._make:
            raise ValueError("call `generate` first")

    def _add(self, name: str, role: int, like: Any) -> None:
        self._require_inputs()
        if name in self._owned or (role in (c.OUTPUT, c.WORKSPACE) and name in self._inputs):
            raise ValueError(f"the case already has something named {name}")
        self._owned[name] = Owned(name, role, like, self._on_gpu)
        self._number = next(_numbers)

    def _bytes(self, count: int) -> Any:
        """Of the same library as the inputs."""
        views = self.arrays().values()
        if any(map(is_tensor, views)):
            torch = sys.modules["torch"]
            return torch.empty(count, dtype=torch.uint8, device="meta")
        if any(map(is_array, views)):
            return sys.modules["numpy"].empty(count, "uint8")
        return array.array("B", bytes(count))

    def _named(self, *roles: int) -> list[str]:
        return [name for name, owned in self._owned.items() if owned.role in roles]

    def _describe(self, owned: Owned, on_gpu: bool) -> c.Array:
        described = owned.layout.describe(owned.name)
        described.role = owned.role
        described.used = owned.layout.elements(owned.address(on_gpu), on_gpu)
        described.source = owned.layout.elements(owned.address(owned.on_gpu), owned.on_gpu)
        described.sampled = self._sampled and owned.role == c.OUTPUT
        for field, given in (("atol", self._atol), ("rtol", self._rtol)):
            value = given.get(owned.name) if isinstance(given, Mapping) else given
            # One number for all outputs is meant for those that round.
            exact = described.used.type in (c.SIGNED, c.UNSIGNED) and len(self._outputs()) > 1
            if value is not None and (isinstance(given, Mapping) or not exact):
                setattr(described, field, value)
        return described

    def _outputs(self) -> list[str]:
        return self._named(c.OUTPUT, c.IN_PLACE)

    def _draw(self, seed: int) -> Mapping[str, Any]:
        assert self._make
        random.seed(seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        made = self._make(seed)
        if not isinstance(made, Mapping):
            raise TypeError(f"the generator returned a {type(made).__name__}, not a dict by name")
        return made

    def _store_inputs(self, made: Mapping[str, Any]) -> None:
        for name in self._named(c.INPUT, c.IN_PLACE):
            self._owned[name].store(made[name], "the generator returned")
        self._inputs.update({k: None if k in self._owned else v for k, v in made.items()})

    def _generate(self, seed: int) -> None:
        if seed != c.TIMED_SEED:
            self._first_answer = None
        if self._first_answer is None:
            self._store_inputs(self._draw(seed))

    def _reference(self) -> None:
        answer, self._first_answer = self._first_answer or self._run_reference(), None
        for name, value in answer.items():
            self._owned[name].store(value, "the reference returned")

    def _run_reference(self) -> dict[str, Any]:
        assert self._solve
        call = self._bind(self._solve, self._on_gpu)
        returned = call()
        return {} if self._writes_outputs(call) else self._by_name(returned, "the reference")

    def _by_name(self, returned: Any, who: str) -> dict[str, Any]:
        """Empty if nothing was returned, and so the outputs are where the harness keeps them."""
        if returned is None:
            return {}
        names = self._named(c.OUTPUT) or self._named(c.IN_PLACE)
        if isinstance(returned, Mapping):
            answer = dict(returned)
        elif isinstance(returned, tuple):
            names = names or [f"{SOLE_OUTPUT}{i}" for i in range(len(returned))]
            answer = dict(itertools.zip_longest(names, returned))
        else:
            answer = {(names or [SOLE_OUTPUT])[0]: returned}
        if self._named(c.OUTPUT) and not set(names) <= set(answer) <= set(self._outputs()):
            raise ValueError(f"{who} returned {list(answer)}; the outputs are {names}")
        return {name: packed(value, f"what {who} returned") for name, value in answer.items()}


def _holds_arrays(value: Any) -> bool:
    items = list(value.values()) if isinstance(value, Mapping) else value
    return isinstance(items, (list, tuple)) and any(map(has_layout, items))
