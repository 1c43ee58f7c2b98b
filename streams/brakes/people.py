"""Named people and programs, their rights and their tokens. None of this enters the log."""

import getpass
import hashlib
import hmac
import secrets
import tempfile
from collections.abc import Collection, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import ValidationError

from ..errors import BadInput, BadSettings, SickbayError, describe
from ..events.base import Name, Value
from ..folders import make_private
from ..settings import Settings

Right = Literal["view", "approve", "operate", "ingest"]


class NotAllowed(SickbayError):
    pass


class Person(Value):
    name: Name
    role: Name | None = None
    """What an approver answers for. A critical action needs two different ones."""
    rights: frozenset[Right]

    def require(self, right: Right) -> None:
        if right not in self.rights:
            raise NotAllowed(f"{self.name} lacks the right to {right}; see `sickbay people`")


class _Account(Value):
    person: Person
    token_digest: str


class _File(Value):
    v: Literal[1] = 1
    accounts: list[_Account] = []


class People:
    """Reads its file at every call, so that a removed token stops working at once."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.approvals.people_file or settings.data_dir / "people.json"

    def all(self) -> list[Person]:
        return [account.person for account in self._read()]

    def add(self, name: str, rights: Collection[Right], role: str | None = None) -> str:
        """Returns the new token, which is not kept and cannot be shown again."""
        try:
            person = Person(name=name.strip(), role=role and role.strip(), rights=frozenset(rights))
        except ValidationError as error:
            raise BadInput(describe(error)) from None
        if "approve" in person.rights and not person.role:
            raise BadInput("an approver needs a role, such as --role finance")
        token = f"sickbay_{secrets.token_urlsafe(32)}"
        with self._editing() as accounts:
            if _find(accounts, name):
                raise BadInput(f"{name} exists already; for a new token, remove them first")
            accounts.append(_Account(person=person, token_digest=_digest(token)))
        return token

    def remove(self, name: str) -> None:
        with self._editing() as accounts:
            if not (account := _find(accounts, name)):
                raise BadInput(f"nobody is called {name}; see `sickbay people`")
            accounts.remove(account)

    def authenticate(self, token: str) -> Person:
        digest = _digest(token.strip())
        for account in self._read():
            if hmac.compare_digest(account.token_digest, digest):
                return account.person
        raise NotAllowed("this token is not known; `sickbay people add NAME --role ROLE` makes one")

    def _read(self) -> list[_Account]:
        try:
            return _File.model_validate_json(self._path.read_bytes()).accounts
        except FileNotFoundError:
            return []
        except ValidationError as error:
            raise BadSettings(f"cannot read {self._path}: {describe(error)}") from None

    @contextmanager
    def _editing(self) -> Generator[list[_Account]]:
        make_private(self._path.parent)
        with FileLock(f"{self._path}.lock"):
            accounts = self._read()
            yield accounts
            with tempfile.NamedTemporaryFile("w", dir=self._path.parent, delete=False) as draft:
                draft.write(_File(accounts=accounts).model_dump_json(indent=2, ensure_ascii=True))
            Path(draft.name).replace(self._path)


def local_operator() -> Person:
    """Whoever runs a command on a machine that holds a trusted key. Approving takes a token."""
    return Person(name=getpass.getuser(), rights=frozenset(("view", "operate")))


def _find(accounts: list[_Account], name: str) -> _Account | None:
    wanted = name.strip().casefold()
    return next((each for each in accounts if each.person.name.casefold() == wanted), None)


def _digest(token: str) -> str:
    # A token is 256 random bits, so it needs no slow hash.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
