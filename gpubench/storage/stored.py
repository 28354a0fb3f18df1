"""Versioned JSON files, replaced atomically."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Optional, TypeVar, Union

from gpubench.contract import codec
from gpubench.contract.errors import BadInput
from gpubench.storage.durable import make_folders, publish

T = TypeVar("T")


class Damaged(BadInput):
    """A stored file that no version of gpubench could read."""


def unique_name() -> str:
    return os.urandom(6).hex()


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """`durable` is for what cannot be made again: it is on the disk when this returns."""
    if durable:
        make_folders(path.parent)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{unique_name()}.draft")
    try:
        draft.write_bytes(data)
        if durable:
            publish(draft, path)
        else:
            draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        error.filename = str(path)
        raise


def save(path: Path, value: object, version: int = 1, *, durable: bool = False) -> None:
    write_atomically(path, serialize(value, version), durable=durable)


def serialize(value: object, version: int) -> bytes:
    return json.dumps({"format": version, **codec.encode(value)}).encode()


def load(path: Union[str, Path], kind: type[T], version: int = 1) -> Optional[T]:
    """None if there is no such file. A damaged one, or one from a later gpubench, is an error."""
    try:
        with open(path, "rb", buffering=0) as file:
            return parse(file.read(), path, kind, version)
    except FileNotFoundError:
        return None


def parse(text: bytes, path: Union[str, Path], kind: type[T], version: int) -> T:
    try:
        data = json.loads(text)
        if data["format"] > version:
            raise BadInput(
                f"this file has format {data['format']}, and this gpubench reads up to {version}",
                where=str(path),
                fix="upgrade gpubench",
            )
        return codec.decode(kind, data)
    except (KeyError, TypeError, ValueError) as error:
        raise Damaged(
            "this file is damaged", where=str(path), evidence=str(error), fix="move it away"
        ) from None


def load_cached(path: Path, kind: type[T], version: int = 1) -> Optional[T]:
    """For what can be worked out again: None if the file is unusable for any reason."""
    with suppress(BadInput, OSError):
        return load(path, kind, version)
    return None


def make_state_folder(path: Path) -> None:
    """Creates a `.gpubench` folder that git ignores."""
    with suppress(FileNotFoundError):
        if b"*" in (path / ".gitignore").read_bytes().split():
            return
    write_atomically(path / ".gitignore", b"*\n", durable=True)
