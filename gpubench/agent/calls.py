"""Functions of the agent that can be named in a message.

A handler is `def handler(context, request: A) -> B`, and a job's runner is `def runner(job, plan:
A) -> None`. The laptop names the function itself, so the type checker sees both ends of a call.
"""

from importlib import import_module
from typing import Any, Callable, get_type_hints


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__name__}"


def named(name: str) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    function: Callable[..., Any] = getattr(import_module(module), attribute)
    return function


def signature(function: Callable[..., Any]) -> tuple[Any, Any]:
    """The types of the function's second argument and of its result."""
    _, argument, result = get_type_hints(function).values()
    return argument, result
