"""Finds the line at which a function made one of its calls.

A trace gives only the line at which a function begins, and the names of what it called, in order.
Those names are laid along the function's source; where several lines fit as well, all are given.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

# What Python's operators are called in a trace.
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.MatMult: "matmul",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.BitAnd: "__and__",
    ast.BitOr: "__or__",
    ast.Invert: "bitwise_not",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# The costs of going from one call to the next.
_IMPOSSIBLE, _SKIPPED, _LOOPED = 1000, 10, 1


class _Block(NamedTuple):
    """Code that may or may not run."""

    owner: ast.AST
    field: str
    leaves: bool  # it ends the function


class _Step(NamedTuple):
    names: frozenset[str]
    line: int
    blocks: tuple[_Block, ...]
    is_call: bool  # an operator leaves no event if its operands are numbers


class FunctionSource:
    def __init__(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._steps = [step for statement in function.body for step in _steps(statement, ())]

    @classmethod
    def at(cls, module: ast.AST, line: int, name: str) -> "FunctionSource | None":
        """None if the file has no such function there, as when it changed after its import."""
        around = [
            node
            for node in ast.walk(module)
            if isinstance(node, _FUNCTIONS) and node.name == name
            if min(each.lineno for each in (node, *node.decorator_list)) <= line
            if line <= (node.end_lineno or 0)
        ]
        return cls(around[-1]) if around else None

    def lines_named(self, name: str) -> tuple[int, ...]:
        return tuple(sorted({step.line for step in self._steps if name in step.names}))

    def lines_of(self, calls: Sequence[str]) -> list[tuple[int, ...]]:
        """For each of the calls that one run of the function made, the lines that it may be on."""
        steps, seen = self._steps, set(calls)
        places = [[at for at, step in enumerate(steps) if name in step.names] for name in calls]
        best = iter(self._align([each for each in places if each], seen))
        places = [next(best) if each else [] for each in places]
        # One that goes by another name is among the calls that nothing else accounts for.
        spare = [at for at, step in enumerate(steps) if step.is_call and not step.names & seen]
        found = []
        for index, own in enumerate(places):
            after = next((min(each) for each in reversed(places[:index]) if each), -1)
            before = next((max(each) for each in places[index + 1 :] if each), len(steps))
            own = own or [at for at in spare if after < at < before]
            found.append(tuple(sorted({steps[at].line for at in own})))
        return found

    def _align(self, places: list[list[int]], seen: set[str]) -> list[list[int]]:
        """Of each call's places, those on a cheapest way through the function."""
        cost = cache(lambda a, b: self._cost(a, b, seen))
        to, onward = [{-1: 0}], [{len(self._steps): 0}]
        for own in places:
            to.append({b: min(c + cost(a, b) for a, c in to[-1].items()) for b in own})
        for own in reversed(places):
            onward.append({a: min(c + cost(a, b) for b, c in onward[-1].items()) for a in own})
        totals = [
            {at: there[at] + rest[at] for at in there}
            for there, rest in zip(to[1:], reversed(onward[1:]), strict=True)
        ]
        return [[at for at in each if each[at] == min(each.values())] for each in totals]

    def _cost(self, a: int, b: int, seen: set[str]) -> int:
        """-1 is the function's start, and the number of its steps is its end."""
        steps = self._steps
        here, there = (steps[at].blocks if 0 <= at < len(steps) else () for at in (a, b))
        if b <= a:
            shared = set(here) & set(there)
            return _LOOPED if any(isinstance(s.owner, _LOOPS) for s in shared) else _IMPOSSIBLE
        left = [block for block in here if block not in there]
        if any(block.leaves for block in left):
            return 0 if b == len(steps) else _IMPOSSIBLE
        if any(block.owner is other.owner for block in left for other in there):
            return _IMPOSSIBLE
        entered = {*here, *there}
        skipped = (step for step in steps[a + 1 : b] if step.is_call and step.names & seen)
        return _SKIPPED * sum(entered.issuperset(step.blocks) for step in skipped)


def _steps(node: ast.AST, blocks: tuple[_Block, ...]) -> Iterator[_Step]:
    """In the order in which Python evaluates them."""
    if isinstance(node, (*_FUNCTIONS, ast.Lambda, ast.ClassDef, ast.GeneratorExp)):
        return
    fields = list(ast.iter_fields(node))
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.ListComp, ast.SetComp, ast.DictComp)):
        fields.reverse()
    for field, value in fields:
        children = value if isinstance(value, list) else [value]
        inside = blocks
        if _is_conditional(node, field) and children:
            leaves = isinstance(children[-1], (ast.Return, ast.Raise))
            inside = (*blocks, _Block(node, field, leaves))
        for child in children:
            yield from _steps(child, inside) if isinstance(child, ast.AST) else ()
    match node:
        case ast.Call(func=function):
            yield _Step(frozenset({_called(function)}), function.end_lineno or 0, blocks, True)
        case ast.Subscript():
            yield from _indexing(node, blocks)
        case ast.BinOp(op=op) | ast.UnaryOp(op=op) | ast.AugAssign(op=op) | ast.Compare(ops=[op]):
            name = _OPERATORS.get(type(op), "") + ("_" if isinstance(node, ast.AugAssign) else "")
            yield _Step(frozenset({f"aten::{name}"}), node.lineno, blocks, False)


def _indexing(node: ast.Subscript, blocks: tuple[_Block, ...]) -> Iterator[_Step]:
    """Numbers and slices each make a view, and tensors then gather. A name may be either."""
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    parts = [p for p in parts if not isinstance(p, ast.Constant) or isinstance(p.value, int)]
    views = [{"aten::slice" if isinstance(part, ast.Slice) else "aten::select"} for part in parts]
    stores = isinstance(node.ctx, ast.Store)
    ways = {"view": [*views, {"aten::copy_", "aten::fill_"}] if stores else views}
    if any(not isinstance(part, (ast.Slice, ast.Constant)) for part in parts):
        if views.count({"aten::select"}) == 1:
            views = [view for view in views if view != {"aten::select"}]
        ways["gather"] = [*views, {"aten::index_put_" if stores else "aten::index"}]
    for way, steps in ways.items():
        inside = (*blocks, _Block(node, way, False))
        yield from (_Step(frozenset(names), node.lineno, inside, False) for names in steps)


def _is_conditional(node: ast.AST, field: str) -> bool:
    if isinstance(node, (ast.If, ast.IfExp)):
        return field != "test"
    if isinstance(node, _LOOPS):
        return field in ("body", "elt", "value")
    return isinstance(node, (ast.ExceptHandler, ast.match_case)) and field == "body"


def _called(function: ast.expr) -> str:
    """Also of `torch.ops.space.name.default(…)`, and of Triton's `name[grid](…)`."""
    match function:
        case ast.Attribute(value=inner, attr="default") | ast.Subscript(value=inner):
            return _called(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""
