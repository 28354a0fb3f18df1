"""`--format`, for the commands whose results people pass on."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, TypeVar

import typer

from gpubench.contract.errors import BadInput
from gpubench.render.markdown import markdown
from gpubench.render.parts import Code
from gpubench.render.terminal import Drawing
from gpubench.results.redact import redacted

T = TypeVar("T")


class Form(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    CSV = "csv"


Format = Annotated[
    Form,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="text, markdown for a pull request, or csv for a spreadsheet.",
    ),
]


def drawer(
    form: Form, as_json: bool, draw: Callable[[T], Drawing], tabulate: Callable[[T], str]
) -> Callable[[T], Drawing]:
    if form is Form.TEXT:
        return draw
    if as_json:
        raise BadInput(f"choose either --json or --format {form}")
    if form is Form.CSV:
        return lambda result: [Code(tabulate(redacted(result)))]
    return lambda result: [Code(markdown(draw(redacted(result))))]
