"""A bench entry's `rows`: the expressions that read its figures."""

import re

from gpubench.config.node import Fields, Node
from gpubench.contract import units
from gpubench.contract.build import Expression
from gpubench.contract.rows import figure_groups, name_groups

_TIMES = f"a unit of time ({', '.join(units.MICROSECONDS)})"
_RATES = "a rate, such as GB/s, MiB/s, GFLOPS or tokens/s"


def expressions(entry: Fields) -> tuple[Expression, ...]:
    usual = _with_units(Expression(""), entry)
    found = tuple(_expression(item, usual) for item in entry["rows"].sequence())
    if "rows" in entry and not any(figure_groups(re.compile(e.match).groupindex) for e in found):
        fix = r"for example: 'took (?P<time>[\d.]+)'"
        raise entry["rows"].error("has no group named time or rate", fix)
    return found


def _expression(node: Node, usual: Expression) -> Expression:
    item = node._replace(value={"match": node}) if isinstance(node.value, str) else node
    fields = item.fields(*Expression._fields)
    expression = _with_units(usual, fields)._replace(
        match=fields["match"].pattern(), variant=fields.get("variant", Node.line, "")
    )
    groups = re.compile(expression.match).groupindex
    kinds = {name[:4] for name in figure_groups(groups)}
    if not (kinds or name_groups(groups)):
        fix = r"name one as in 'took (?P<time>[\d.]+)' or 'size (?P<case>\d+)'"
        raise node.error("has no group named time, rate, case or variant", fix)
    if "time" in kinds and not (expression.unit or "unit" in groups):
        raise node.error("needs a `unit` beside it", f"give {_TIMES}")
    if kinds == {"rate"} and "unit" in groups:
        return expression._replace(rate_unit="")
    if kinds == {"rate"} and not (expression.rate_unit or "rate_unit" in groups):
        raise node.error("needs a `rate_unit` beside it", f"give {_RATES}")
    return expression


def _with_units(expression: Expression, fields: Fields) -> Expression:
    """`unit` may be a rate's too, which is all that an entry without times needs."""
    for key in (key for key in ("unit", "rate_unit") if key in fields):
        text = fields[key].line()
        if key == "unit" and units.microseconds(text):
            expression = expression._replace(unit=text)
        elif units.rate(text):
            expression = expression._replace(rate_unit=text)
        else:
            wanted = f"{_TIMES}, or {_RATES}" if key == "unit" else _RATES
            raise fields[key].error(f"cannot be {text!r}", f"give {wanted}")
    return expression
