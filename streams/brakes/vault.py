"""What must be kept whole, secrets included: encrypted, on a topic where it can be erased."""

import hashlib
import hmac
import os
from collections.abc import Collection
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..errors import BadInput, SickbayError
from ..log import Log
from ..log.scan import scan
from ..settings import Settings
from ..signing import read_key
from ..topics import SEALED, Message

MAX_BYTES = 64 * 2**20
_CHUNK_BYTES = 512 * 1024
_FORMAT = b"\x01"
_NONCE_BYTES = 12


class Unreadable(SickbayError):
    """Sealed data is gone, was changed, or was sealed with another key."""


class Erased(Unreadable):
    pass


class Vault:
    """Each value is bound to its run and its name, so that a copy opens nowhere else."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.approvals.seal_key or settings.data_dir / "seal.key"

    def digest(self, data: bytes) -> str:
        """Keyed, so that the log does not let anyone guess a short value from its digest."""
        return hmac.digest(self._subkey(b"digest"), data, "sha256").hex()

    def seal(self, run: str, name: str, data: bytes) -> list[Message]:
        if len(data) > MAX_BYTES:
            raise BadInput(f"run {run} must keep {len(data):,} bytes; the limit is {MAX_BYTES:,}")
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, data, _key(run, name, 0))
        chunks = [sealed[at : at + _CHUNK_BYTES] for at in range(0, len(sealed), _CHUNK_BYTES)]
        chunks[0] = _FORMAT + bytes([len(chunks)]) + chunks[0]
        return [Message(SEALED, _key(run, name, at), chunk) for at, chunk in enumerate(chunks)]

    def open(self, log: Log, run: str, *names: str) -> list[bytes]:
        heads = _latest(log, [_key(run, name, 0) for name in names])
        counts = {name: _chunk_count(heads.get(_key(run, name, 0))) for name in names}
        keys = {name: [_key(run, name, at) for at in range(counts[name])] for name in names}
        chunks = heads | _latest(log, [key for own in keys.values() for key in own[1:]])
        return [
            self._decrypt(run, name, b"".join(chunks.get(key, b"") for key in keys[name])[2:])
            for name in names
        ]

    def _decrypt(self, run: str, name: str, sealed: bytes) -> bytes:
        if not sealed:
            raise Erased(f"the sealed data of run {run} is not in the log; was it erased?")
        try:
            nonce, text = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            return self._cipher.decrypt(nonce, text, _key(run, name, 0))
        except (InvalidTag, ValueError):
            raise Unreadable(
                f"the sealed data of run {run} does not open with {self._path}; "
                "set approvals.seal_key to a copy of the key that the agents use"
            ) from None

    @cached_property
    def _secret(self) -> bytes:
        return read_key(self._path)

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(self._subkey(b"seal"))

    def _subkey(self, purpose: bytes) -> bytes:
        return hmac.digest(self._secret, purpose, "sha256")


def sealed_among(log: Log, run: str, names: Collection[str]) -> list[str]:
    heads = _latest(log, [_key(run, name, 0) for name in names])
    return [name for name in names if _key(run, name, 0) in heads]


def erase_sealed(log: Log, run: str) -> list[bytes]:
    """Returns the keys that it erased. The run can then be neither resumed nor rolled back."""
    prefix = _prefix(run)
    keys = {
        key
        for batch in scan(log, log.ends([SEALED]), log.starts([SEALED]))
        for key, value in zip(batch.keys, batch.values, strict=True)
        if key and key.startswith(prefix) and value is not None
    }
    log.append([Message(SEALED, key, None) for key in keys])
    return list(keys)


def _latest(log: Log, keys: Collection[bytes]) -> dict[bytes, bytes]:
    found = log.find(SEALED, keys) if keys else []
    latest = {k: v for batch in found for k, v in zip(batch.keys, batch.values, strict=True)}
    return {key: value for key, value in latest.items() if key and value}


def _chunk_count(head: bytes | None) -> int:
    return head[1] if head and len(head) > 1 and head.startswith(_FORMAT) else 0


def _prefix(run: str) -> bytes:
    return hashlib.sha256(run.encode()).hexdigest()[:32].encode() + b"/"


def _key(run: str, name: str, chunk: int) -> bytes:
    return _prefix(run) + f"{name}/{chunk}".encode()
