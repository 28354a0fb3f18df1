"""NamedTuples to JSON values and back, guided by their annotations.

Decoding ignores keys that it does not know and fills in defaults, so a stored format may gain an
optional field without a new version.
"""

from functools import cache
from typing import (
    Any,
    Callable,
    Literal,
    Optional,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

T = TypeVar("T")

_Convert = Callable[[Any, list[bytes]], Any]
# The types of JSON data that are taken as they are, and what converts or refuses any other.
_Decoder = tuple[set[Any], _Convert]

_PLAIN = (str, int, float, bool, type(None))
_EVENTS: dict[str, type] = {}
_UPGRADES: dict[type, Callable[[Any], Any]] = {}


def encode(value: Any, blobs: Optional[list[bytes]] = None) -> Any:
    """`value` as JSON data. Bytes move to `blobs`, and their index stays in their place."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, dict) or hasattr(value, "_fields"):
        items = value.items() if isinstance(value, dict) else zip(value._fields, value)
        return {key: v if type(v) in _PLAIN else encode(v, blobs) for key, v in items}
    if isinstance(value, (tuple, list)):
        return [item if type(item) in _PLAIN else encode(item, blobs) for item in value]
    if isinstance(value, bytes) and blobs is not None:
        blobs.append(value)
        return len(blobs) - 1
    raise TypeError(f"cannot encode a {type(value).__name__}")


def decode(kind: type[T], data: Any, blobs: Optional[list[bytes]] = None) -> T:
    """The inverse of `encode`. Raises ValueError when `data` does not have the shape of `kind`."""
    try:
        as_is, convert = _decoder(cast(Any, kind))
        value: T = data if type(data) in as_is else convert(data, blobs or [])
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"not a {kind.__name__}: {error}") from None
    return value


@cache
def _decoder(kind: Any) -> _Decoder:
    """Made once for each annotation, since looking into one costs more than decoding a value."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or kind is None:
        return set(), lambda data, blobs: data
    if kind is bytes:
        return {bytes}, lambda data, blobs: blobs[data]
    if hasattr(kind, "_fields"):
        return {kind}, _record(kind)
    if origin is tuple:
        return set(), _tuple(kind, *_decoder(arguments[0]))
    if origin is dict:
        return set(), _dict(*_decoder(arguments[1]))
    # `X | None` has an origin of its own, which Python 3.9 cannot name.
    if origin is Union or type(kind).__name__ == "UnionType":
        return set(arguments), _decoder(arguments[0])[1]

    def convert(data: Any, blobs: list[bytes]) -> Any:
        if origin is Literal and data in arguments:
            return data
        if kind is float and type(data) is int:
            return float(data)
        raise _mismatch(data, kind)

    return {kind}, convert


def _record(kind: type) -> _Convert:
    fields: dict[str, _Decoder] = {}
    upgrade = _UPGRADES.get(kind)

    def convert(data: Any, blobs: list[bytes]) -> Any:
        if not fields:  # only now, since a type may hold itself
            fields.update({name: _decoder(hint) for name, hint in get_type_hints(kind).items()})
        values = {
            name: value if type(value) in field[0] else field[1](value, blobs)
            for name, value in (upgrade(data) if upgrade else data).items()
            if (field := fields.get(name))
        }
        return kind(**values)

    return convert


def _tuple(kind: Any, as_is: set[Any], convert_item: _Convert) -> _Convert:
    def convert(data: Any, blobs: list[bytes]) -> Any:
        if not isinstance(data, list):
            raise _mismatch(data, kind)
        if not data or as_is.issuperset(map(type, data)):
            return tuple(data)
        return tuple([v if type(v) in as_is else convert_item(v, blobs) for v in data])

    return convert


def _dict(as_is: set[Any], convert_item: _Convert) -> _Convert:
    def convert(data: Any, blobs: list[bytes]) -> Any:
        if as_is.issuperset(map(type, data.values())):
            return data
        return {k: v if type(v) in as_is else convert_item(v, blobs) for k, v in data.items()}

    return convert


def _mismatch(data: Any, kind: Any) -> TypeError:
    return TypeError(f"{data!r:.60} is not {kind}")


def upgraded(upgrade: Callable[[Any], Any]) -> Callable[[type[T]], type[T]]:
    """Has a NamedTuple's data pass through a function of `legacy` wherever it is decoded."""

    def register(kind: type[T]) -> type[T]:
        _UPGRADES[kind] = upgrade
        return kind

    return register


def event(kind: type[T]) -> type[T]:
    """Lets a NamedTuple travel under its own name, which journals keep: never rename one."""
    if _EVENTS.setdefault(kind.__name__, kind) is not kind:
        raise TypeError(f"two events are named {kind.__name__}")
    return kind


def encode_event(value: object, blobs: Optional[list[bytes]] = None) -> dict[str, Any]:
    return {"event": type(value).__name__, **encode(value, blobs)}


def decode_event(data: dict[str, Any], blobs: Optional[list[bytes]] = None) -> Optional[object]:
    """The event, or None for a kind that this process has not imported and so has no use for."""
    kind = _EVENTS.get(data["event"])
    return None if kind is None else decode(kind, data, blobs)
