"""The one spelling of an action, which is what people see and what their votes are bound to."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, cast
from uuid import UUID

from pydantic import AnyUrl, BaseModel

from ..errors import BadInput
from ..events.inbox import ApprovalRequested
from ..log import Log
from .cases import Case
from .vault import Unreadable, Vault

TERMS = {"group", "run", "tool", "impact", "requester"}
"""The fields of a request that its digest covers, besides the arguments."""

_MAX_DEPTH = 100
_SPELLED = Decimal | UUID | PurePath | date | time | timedelta | AnyUrl


def canonical(value: object) -> bytes:
    """JSON with sorted keys and no spaces. Raises `BadInput` for anything that it would hide."""
    return json.dumps(_data(value, 0), sort_keys=True, separators=(",", ":")).encode()


def action_name(digest: str) -> str:
    return f"action/{digest}"


def answer_name(digest: str) -> str:
    return f"answer/{digest}"


def effect_name(tool: str, call: str) -> str:
    """Of a finished call's arguments and result, which its rollback code will need."""
    return f"effect/{tool}/{call}"


def read_arguments(log: Log, vault: Vault, request: ApprovalRequested) -> dict[str, Any]:
    (sealed,) = vault.open(log, request.run, action_name(request.digest))
    action = json.loads(sealed)
    arguments = action.pop("arguments")
    if vault.digest(sealed) != request.digest or action != request.model_dump(include=TERMS):
        raise Unreadable(f"approval {request.case_id} does not match the action that it names")
    return arguments


def read_answer(log: Log, vault: Vault, case: Case) -> Any:
    digest = case.resolution.answer if case.resolution else None
    if not digest:
        raise BadInput(f"{case.id} is {case.state}, and has no answer")
    (sealed,) = vault.open(log, case.request.run, answer_name(digest))
    if vault.digest(sealed) != digest:
        raise Unreadable(f"the answer to {case.id} is not the one that was signed")
    return json.loads(sealed)


def _data(value: Any, depth: int) -> object:
    if depth > _MAX_DEPTH:
        raise BadInput(f"it is nested more than {_MAX_DEPTH} deep, or contains itself")
    if isinstance(value, Enum):
        # A number would tell an approver nothing.
        return value.value if isinstance(value.value, str) else repr(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise BadInput(f"{value} is not a number that anyone can approve")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, _SPELLED):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return repr(bytes(value))
    if isinstance(value, list | tuple | set | frozenset) and not _is_named_tuple(value):
        items = [_data(item, depth + 1) for item in cast(Iterable[object], value)]
        return items if isinstance(value, list | tuple) else sorted(items, key=canonical)
    fields = _fields(cast(object, value))
    named = {_name(key, depth): _data(item, depth + 1) for key, item in fields.items()}
    if len(named) < len(fields):
        raise BadInput("two of its keys read the same as text")
    return named


def _fields(value: object) -> Mapping[Any, object]:
    if isinstance(value, Mapping):
        return cast(Mapping[Any, object], value)
    # With its class, or the approval of a Refund(5) would do for a Charge(5).
    kind = {"$type": type(value).__name__}
    if isinstance(value, BaseModel):
        return dict(value) | kind  # not model_dump, which leaves out excluded fields
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)} | kind
    if _is_named_tuple(value):
        return cast(Any, value)._asdict() | kind
    raise BadInput(
        f"a {type(value).__qualname__} cannot be shown to a person; "
        "pass plain data, a dataclass or a pydantic model"
    )


def _is_named_tuple(value: Any) -> bool:
    return hasattr(value, "_asdict") and isinstance(value, tuple)


def _name(key: object, depth: int) -> str:
    name = _data(key, depth + 1)
    return name if isinstance(name, str) else canonical(name).decode()
