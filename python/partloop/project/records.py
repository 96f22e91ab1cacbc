"""Plain data as the JSON text of a column, and back."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(kind: type[T], value: T) -> str:
    return _adapter(kind).dump_json(value).decode()


def from_json(kind: type[T], text: str) -> T:
    value: T = _adapter(kind).validate_json(text)
    return value
