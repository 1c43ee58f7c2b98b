"""Values as bytes and back, with their types.

This is pickle, cut down to data: loading calls no function and builds no other class, so one agent
that holds the seal key cannot make another run its code.
"""

import dataclasses
import io
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import AnyUrl, BaseModel, SecretBytes, SecretStr
from pydantic_core import Url

_MAPPINGS = (dict, defaultdict, OrderedDict, Counter)
_DATA = (
    *(str, int, float, complex, bytes, bytearray, tuple, list, set, frozenset, range),
    *(deque, SimpleNamespace, Decimal, Fraction, UUID, PurePath, Enum, Exception),
    *(date, time, timedelta, tzinfo, BaseModel, SecretStr, SecretBytes, AnyUrl, Url),
)


class _Freezer(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        # Left to themselves, these two come back through `getattr`.
        if isinstance(obj, Enum):
            return type(obj), (obj.value,)
        return (ZoneInfo, (obj.key,)) if isinstance(obj, ZoneInfo) else NotImplemented


class _Thawer(pickle.Unpickler):
    def find_class(self, module_name: str, global_name: str, /) -> Any:
        found = super().find_class(module_name, global_name)
        if isinstance(found, type) and _is_data(found):
            return found
        raise pickle.UnpicklingError(f"{module_name}.{global_name} is not data")


def freeze(value: object) -> bytes | None:
    """None for a value that cannot be written down, such as a connection."""
    buffer = io.BytesIO()
    try:
        _Freezer(buffer, protocol=5).dump(value)
    except Exception:
        return None
    return buffer.getvalue()


def thaw(frozen: bytes) -> Any:
    return _Thawer(io.BytesIO(frozen)).load()


def thawed(frozen: bytes | None) -> tuple[Any] | None:
    """The value alone in a tuple, if it comes back."""
    with suppress(Exception):
        return (thaw(frozen),) if frozen else None
    return None


def _is_data(kind: type) -> bool:
    if dataclasses.is_dataclass(kind) or kind in _MAPPINGS:
        return True
    return issubclass(kind, _DATA)
