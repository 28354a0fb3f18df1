"""Tells a file that runs its own tests from one that waits for pytest to call them.

The host's Python runs this by itself, since it alone knows the file's syntax and what is installed.
"""

from __future__ import annotations

import ast
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

SCRIPT, PYTEST, LACKS_PYTEST = "script", "pytest", "lacks-pytest"
IDLE_TESTS = "idle-tests"  # a script that has tests, and starts none

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_RUNNERS = {"Tests", "TextTestRunner", "run_tests"}  # of the harness, unittest and PyTorch
_NAMESPACES = {"globals", "getmembers"}


def style_of(module: ast.Module) -> str:
    executed = list(_executed(module))
    if not _has_tests(module, executed):
        is_script = any(map(_does_something, executed)) or _only_imports(module)
        return SCRIPT if is_script else PYTEST
    starters = _starters(executed)
    if any(_starts_a_test(node, starters) for node in executed):
        return SCRIPT
    return IDLE_TESTS if any(map(_is_main_block, executed)) else PYTEST


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """What runs as the file is imported, apart from decorators and the bodies of classes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_DEFINITIONS, ast.Lambda)):
            yield from _executed(child)


def _names(node: ast.AST) -> set[str]:
    return set(map(_name, ast.walk(node))) - {""}


def _name(node: ast.AST) -> str:
    """Of a variable, or the last of a dotted one. A framework's `main` is one more runner."""
    if isinstance(node, ast.Attribute) and node.attr == "main" and "test" in _name(node.value):
        return "run_tests"
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _is_main_block(node: ast.AST) -> bool:
    """One that only prints, perhaps to say how the file should be run, does not count."""
    if not (isinstance(node, ast.If) and "__name__" in _names(node.test)):
        return False
    return not all(isinstance(each, ast.Pass) or _prints(each) for each in node.body)


def _prints(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and _name(call.func) == "print"


def _has_tests(module: ast.Module, executed: list[ast.AST]) -> bool:
    """A test may also be made by a function, or inherited. Then only a collector has use for it."""
    names = [node for node in ast.walk(module) if isinstance(node, ast.Name)]
    used = {name.id for name in names if isinstance(name.ctx, ast.Load)}

    def is_for_a_collector(node: ast.AST) -> bool:
        if isinstance(node, ast.ClassDef):
            return bool(node.bases) and node.name not in used and not node.decorator_list
        if isinstance(node, ast.Subscript):
            return isinstance(node.ctx, ast.Store) and "globals" in _names(node.value)
        return isinstance(node, ast.Name) and node.id.startswith("test_") and node.id not in used

    checks_itself = any(isinstance(node, ast.Assert) or _name(node) == "exit" for node in executed)
    return any(map(_binds_a_test, executed)) or (
        not checks_itself and any(map(is_for_a_collector, executed))
    )


def _binds_a_test(node: ast.AST) -> bool:
    if isinstance(node, _FUNCTIONS):
        return node.name.startswith("test")
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any(map(_binds_a_test, node.body))
    if isinstance(node, ast.ImportFrom):
        return any((each.asname or each.name).startswith("test_") for each in node.names)
    return False


def _does_something(node: ast.AST) -> bool:
    if isinstance(node, _DEFINITIONS):
        return bool(node.decorator_list)
    return isinstance(node, (ast.Call, ast.Assert, ast.Raise))


def _only_imports(module: ast.Module) -> bool:
    """That a module can be imported is a test. `import *` is a way to share tests."""
    imported = [node.name for node in ast.walk(module) if isinstance(node, ast.alias)]
    defines = any(isinstance(node, _DEFINITIONS) for node in ast.walk(module))
    return bool(imported) and "*" not in imported and not defines


def _starters(executed: list[ast.AST]) -> set[str]:
    """The names of the tests, and of the functions and lists that lead to one."""
    functions = {node.name: node for node in executed if isinstance(node, _FUNCTIONS)}
    uses = {name: _names(function) for name, function in functions.items()}
    for node in executed:
        if isinstance(node, ast.Assign) and isinstance(node.value, _COLLECTIONS):
            uses.update(dict.fromkeys(_names(node.targets[0]), _names(node.value)))
    found = {name for name, function in functions.items() if _binds_a_test(function)}
    for node in executed:
        if isinstance(node, ast.ImportFrom) and "test" in (node.module or ""):
            found |= {each.asname or "main" for each in node.names if each.name == "main"}
    while True:
        leads = found | _RUNNERS | _NAMESPACES
        more = {name for name, used in uses.items() if used & leads} - found
        if not more:
            return found
        found |= more


def _starts_a_test(node: ast.AST, starters: set[str]) -> bool:
    if isinstance(node, (ast.For, ast.comprehension)):
        return bool(_names(node.iter) & (starters | _NAMESPACES))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return bool(_names(node) & starters)  # as in run([test_a, test_b])
    if isinstance(node, ast.Call):
        called = _name(node.func)
        return called in starters | _RUNNERS or called.startswith("test_")
    return False


def _on_this_host(path: str) -> str:
    """No path is pytest itself. A file that cannot be read stays a script, which will say why."""
    try:
        style = style_of(ast.parse(Path(path).read_bytes(), path)) if path else PYTEST
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return SCRIPT
    return LACKS_PYTEST if style == PYTEST and not importlib.util.find_spec("pytest") else style


if __name__ == "__main__":
    print("", *map(_on_this_host, sys.argv[1:]), sep="\n")
