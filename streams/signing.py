"""Ed25519 signatures, so that being able to write to the log grants nothing."""

import base64
import json
import secrets
import tempfile
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from .errors import BadSettings
from .events.base import Signed
from .folders import make_private
from .settings import Settings

SignedT = TypeVar("SignedT", bound=Signed)


class Keyring:
    """Signs with this machine's key, made on first use. Trusts it and the `trusted_keys`."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.signing_key or settings.data_dir / "signing.key"
        self._trusted = frozenset(settings.trusted_keys)

    @property
    def has_key(self) -> bool:
        return self._path.exists()

    @cached_property
    def public_key(self) -> str:
        return _text(self._private_key.public_key().public_bytes_raw())

    def sign(self, event: SignedT) -> SignedT:
        """Also sets `id` and `time`, by which a fold refuses a copy of the event."""
        stamp = {
            "id": event.id or uuid.uuid4().hex,
            "time": event.time or datetime.now(UTC),
            "signer": self.public_key,
        }
        event = event.model_validate_json(event.model_copy(update=stamp).encode())
        signature = self._private_key.sign(_signed_bytes(event))
        return event.model_copy(update={"signature": _text(signature)})

    def objection(self, event: Signed) -> str | None:
        """Why the event must not take effect, if there is a reason."""
        if not (event.signer and event.signature and event.id and event.time):
            return "the event is not signed; send it with a sickbay command or from the console"
        if event.signer not in self._trusted and not (
            self.has_key and event.signer == self.public_key
        ):
            return f"the key {event.signer} is not trusted; if it is yours, add it to trusted_keys"
        try:
            key = Ed25519PublicKey.from_public_bytes(base64.b64decode(event.signer))
            key.verify(base64.b64decode(event.signature), _signed_bytes(event))
        except (InvalidSignature, ValueError):
            return "the signature does not match the event"
        return None

    @cached_property
    def _private_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(read_key(self._path))


def read_key(path: Path) -> bytes:
    """The 32 secret bytes in a key file, which is made if it is missing."""
    if not path.exists():
        _create_key(path)
    with suppress(ValueError):
        if len(key := base64.b64decode(path.read_bytes())) == 32:
            return key
    raise BadSettings(f"{path} is not a key of 32 bytes in base64")


def _create_key(path: Path) -> None:
    make_private(path.parent)
    # Linking a finished file lets processes race: one wins, and none reads half a key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(_text(secrets.token_bytes(32)))
        draft.flush()
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def _signed_bytes(event: Signed) -> bytes:
    # Only what was sent is covered, so a field added by a later version breaks no signature.
    # The client numbers an event after it is signed.
    unsigned = {"client", "seq", "signature"}
    fields = event.model_dump(mode="json", exclude=unsigned, exclude_none=True, exclude_unset=True)
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def _text(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
