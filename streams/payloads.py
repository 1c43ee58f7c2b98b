"""Text from users and agents, kept apart from the events so that it can be large and erased.

A payload is stored as `{"v":1,"salt":"…","value":…}`, cut into chunks under the keys `DIGEST/0`,
`DIGEST/1` and so on. The digest is the SHA-256 of the whole. The salt goes when the payload is
erased, and with it any way to guess the text from its digest.
"""

import hashlib
import itertools
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from pathlib import PurePath
from typing import Any, cast

import orjson
from pydantic import BaseModel

from .errors import SickbayError
from .events.runs import PayloadRef
from .log.base import Log
from .outage import Outage
from .redaction import Redactor
from .settings.capture import CaptureSettings
from .topics import PAYLOADS, Message

CHUNK_BYTES = 512 << 10
MAX_BYTES = 64 << 20

_MAX_DEPTH = 100
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY

Chunks = Mapping[bytes | None, bytes | None]


class PayloadChanged(SickbayError):
    pass


class Snapshot(bytes):
    """A value as JSON, at one moment. `Client.send` takes one in place of the value."""

    __slots__ = ()


def snapshot(value: object) -> Snapshot:
    """Of any object. It never raises, and never consumes an iterator."""
    if type(value) is Snapshot:
        return value
    try:
        return Snapshot(orjson.dumps(value, default=_plain, option=_OPTIONS))
    except Exception:
        return Snapshot(orjson.dumps(_tamed(value, ()), option=_OPTIONS))


def cleaned(value: object, capture: CaptureSettings) -> Any:
    """The value as JSON data, masked and redacted as a payload would be."""
    return _parsed(Packer(capture).clean(snapshot(value)))


def _tamed(value: object, within: tuple[int, ...]) -> object:
    """The slow way, for a cycle, a huge integer, a tuple as a key or half a surrogate pair."""
    if id(value) in within or len(within) >= _MAX_DEPTH:
        return "..."
    within = (*within, id(value))
    try:
        value = _with_names(value)
        if isinstance(value, dict):
            items = cast(dict[object, object], value).items()
            return {_text(name): _tamed(item, within) for name, item in items}
        if isinstance(value, list | tuple):
            return [_tamed(item, within) for item in cast(Iterable[object], value)]
        return orjson.Fragment(orjson.dumps(value, default=_plain, option=_OPTIONS))
    except Exception:
        return _text(cast(object, value))


def _text(value: object) -> str:
    try:
        text = value if isinstance(value, str) else repr(value)
    except Exception:
        text = f"<{type(value).__qualname__}>"
    return text.encode(errors="backslashreplace").decode()


def _plain(value: object) -> object:
    if type(value) is Snapshot:
        return orjson.Fragment(bytes(value))
    if isinstance(value, BaseModel):
        return value.model_dump(warnings=False)
    value = _with_names(value)
    if isinstance(value, Mapping):
        return dict(cast(Mapping[object, object], value))
    if isinstance(value, tuple | set | frozenset):
        return list(cast(Iterable[object], value))
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Decimal | PurePath):
        return str(value)
    return _text(value)


def _with_names(value: object) -> object:
    """A named tuple keeps its names, by which its secrets are found."""
    if not isinstance(value, tuple):
        return value
    items = cast(tuple[object, ...], value)
    names: tuple[str, ...] = getattr(items, "_fields", ())
    return dict(zip(names, items, strict=False)) if names else items


class Packer:
    """Masks, redacts, digests and chunks. For one thread at a time, in one process."""

    def __init__(self, capture: CaptureSettings) -> None:
        self._capture = capture
        self._outage = Outage("Such payloads are not kept; check capture.mask")
        # Salts are derived because asking the system for each would give up the interpreter lock.
        self._seed = os.urandom(32)
        self._count = itertools.count()

    @cached_property
    def _redactor(self) -> Redactor | None:
        """Made late, by when the program has loaded its secrets into the environment."""
        return Redactor(self._capture.secret_keys) if self._capture.redact else None

    def pack(self, payload: Snapshot) -> tuple[PayloadRef, list[Message]]:
        value = self.clean(payload)
        salt = hashlib.sha256(b"%b%d" % (self._seed, next(self._count))).hexdigest()[:32]
        body = b'{"v":1,"salt":"%b","value":%b}' % (salt.encode(), value)
        starts = range(0, len(body), CHUNK_BYTES)
        ref = PayloadRef(digest=_digest(body), size=len(value), chunks=len(starts))
        chunks = zip(chunk_keys(ref), starts, strict=True)
        return ref, [Message(PAYLOADS, key, body[at : at + CHUNK_BYTES]) for key, at in chunks]

    def clean(self, data: bytes) -> bytes:
        if len(data) > MAX_BYTES:
            return b'"[NOT KEPT: %d bytes, over the limit of %d]"' % (len(data), MAX_BYTES)
        try:
            if self._capture.mask:
                data = snapshot(self._capture.mask(_parsed(data)))
            if self._redactor and self._redactor.suspects(data.decode()):
                data = orjson.dumps(self._redactor.redact(_parsed(data)))
        except Exception as error:
            # The error's own message may quote what should have been masked.
            self._outage.failed(SickbayError(f"masking raised {type(error).__name__}"))
            return b'"[NOT KEPT: masking failed]"'
        return data


def _parsed(data: bytes) -> Any:
    return orjson.loads(memoryview(data))  # orjson refuses a subclass of bytes


def chunk_keys(ref: PayloadRef) -> list[bytes]:
    # The count comes from the log, where anyone may have written it.
    count = min(ref.chunks, 4 * MAX_BYTES // CHUNK_BYTES)
    return [f"{ref.digest}/{number}".encode() for number in range(count)]


def read_payloads(log: Log, refs: Iterable[PayloadRef]) -> dict[str, Any]:
    """Each payload by its digest. Erased ones are left out; a changed one raises."""
    refs = list(refs)
    chunks = chunks_of(log, refs)
    bodies = {ref.digest: join(ref, chunks) for ref in refs}
    return {digest: _value(body) for digest, body in bodies.items() if body is not None}


def chunks_of(log: Log, refs: Iterable[PayloadRef]) -> Chunks:
    keys = [key for ref in refs for key in chunk_keys(ref)]
    found = log.find(PAYLOADS, keys) if keys else []
    return {k: v for batch in found for k, v in zip(batch.keys, batch.values, strict=True)}


def join(ref: PayloadRef, chunks: Chunks) -> bytes | None:
    """The payload as it is stored, checked against its digest, unless part of it is gone."""
    parts = [chunks.get(key) for key in chunk_keys(ref)]
    if None in parts:
        return None
    body = b"".join(cast(list[bytes], parts))
    if _digest(body) != ref.digest:
        raise PayloadChanged("a payload does not match its digest; run `sickbay audit verify`")
    return body


def _value(body: bytes) -> Any:
    try:
        return orjson.loads(body)["value"]
    except (ValueError, KeyError, TypeError):
        return "[UNREADABLE: not in the format of a payload]"


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
