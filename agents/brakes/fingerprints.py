"""Equal for values that say the same, whatever the order of their keys, in any process."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import cast

import orjson
from pydantic import BaseModel

from ...streams.payloads import snapshot

_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class Same:
    """Equal for one and the same object, which it keeps alive so that none gets its address."""

    __slots__ = ("_value",)

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


def fingerprint(value: object) -> str:
    try:
        text = orjson.dumps(value, default=_comparable, option=_OPTIONS)
    except TypeError:
        text = snapshot(value)
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def _comparable(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, cast(Iterable[object], value)))
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, Mapping):
        return dict(cast(Mapping[object, object], value))
    if type(value).__repr__ is object.__repr__:
        # That would be its address, which another object may get next.
        return [type(value).__qualname__, repr(getattr(value, "__dict__", id(value)))]
    return repr(value)
