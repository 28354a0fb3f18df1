"""`--help`, as plain text: it reads the same in a pipe, and its examples can be copied.

An option's first name is the one that it goes by. A later long name is a former one, which still
works and is not shown.
"""

from collections.abc import Iterable
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperGroup

WIDTH = 100

# Contexts, formatters and parameters are click's, or those of typer's private copy of it.


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BadParameter as error:
            if error.param and not _is_argument(error.param):
                error.param_hint = error.param.opts[0]
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(each.metavar or "" for each in self.params if _is_argument(each))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, map(_entry, self.get_params(ctx)))

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for line in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {line}".rstrip() + "\n")


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands: dict[str, Any] = dict(self.commands)
        entries = [(c.rich_help_panel, name, c.help.split("\n")[0]) for name, c in commands.items()]
        _write_sections(formatter, [*entries, *map(_entry, self.get_params(ctx))])


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _entry(parameter: Any) -> tuple[str, str, str]:
    """Its section, how it is written, and what it does."""
    if _is_argument(parameter):
        return "Arguments", parameter.metavar.strip("[]."), parameter.help
    name, *others = parameter.opts
    short = [other for other in others if not other.startswith("--")]
    written = ", ".join([*short, name, *parameter.secondary_opts])
    section = getattr(parameter, "rich_help_panel", None) or "Options"
    return section, f"{written} {parameter.metavar or ''}".rstrip(), parameter.help


def _write_sections(formatter: Any, entries: Iterable[tuple[str, str, str]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for section, term, text in entries:
        sections.setdefault(section, []).append((term, text))
    for section, rows in sections.items():
        with formatter.section(section):
            formatter.write_dl(rows)
