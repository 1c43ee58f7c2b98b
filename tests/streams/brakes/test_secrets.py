"""Sealed data, canonical actions and tokens."""

import enum
import os
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, Field, SecretStr

from sickbay.streams.brakes.actions import canonical
from sickbay.streams.brakes.people import NotAllowed, People
from sickbay.streams.brakes.vault import Erased, Unreadable, Vault, erase_sealed
from sickbay.streams.errors import BadInput
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings


def test_sealed_data_of_any_size_comes_back_until_its_run_is_erased(backend):
    vault, large = Vault(load_settings()), os.urandom(1_500_000)
    with closing(open_log(load_settings())) as log:
        log.append([*vault.seal("r", "a", large), *vault.seal("r", "b", b"x")])
        log.append(vault.seal("other", "a", b"y"))
        assert vault.open(log, "r", "a", "b") == [large, b"x"]

        assert len(erase_sealed(log, "r")) == 4
        with pytest.raises(Erased):
            vault.open(log, "r", "b")
        assert vault.open(log, "other", "a") == [b"y"]


def test_sealed_data_opens_under_no_other_name_or_key():
    vault = Vault(load_settings())
    (first,), (second,) = vault.seal("r", "a", b"plain text"), vault.seal("r", "b", b"")
    assert b"plain text" not in first.value
    with closing(open_log(load_settings())) as log:
        log.append([first, second._replace(value=first.value)])
        with pytest.raises(Unreadable):
            vault.open(log, "r", "b")
        with pytest.raises(Unreadable, match="seal_key"):
            Vault(load_settings(approvals={"seal_key": "other.key"})).open(log, "r", "a")


def test_an_action_has_one_spelling_that_hides_nothing():
    @dataclass
    class Sum:
        amount: Decimal

    class Order(BaseModel):
        to: str = Field(exclude=True)

    assert canonical({"b": {9, 1}, "a": {"y": 1, "x": 2}}) == b'{"a":{"x":2,"y":1},"b":[1,9]}'
    assert canonical(Sum(Decimal("1.50"))) == b'{"$type":"Sum","amount":"1.50"}'
    assert canonical(Order(to="x")) == b'{"$type":"Order","to":"x"}'
    assert canonical(namedtuple("Move", "to")("x")) == b'{"$type":"Move","to":"x"}'
    assert canonical(enum.Enum("Act", "READ DELETE").DELETE) == b'"<Act.DELETE: 2>"'
    assert canonical(2**60) != canonical(2**60 + 1)
    endless = []
    endless.append(endless)
    for hidden in (object(), SecretStr("x"), float("nan"), {1: "a", "1": "b"}, endless):
        with pytest.raises(BadInput):
            canonical(hidden)


def test_a_token_names_one_person_is_not_stored_and_ends_with_them():
    people = People(load_settings())
    token = people.add("Zoë", ["view", "approve"], "finance")
    assert token not in Path(".sickbay/people.json").read_text()
    assert people.authenticate(f"{token}\n").name == "Zoë"
    with pytest.raises(NotAllowed, match="operate"):
        people.authenticate(token).require("operate")
    with pytest.raises(BadInput, match="exists already"):
        people.add("zoË ", ["view"])

    people.remove("Zoë")
    with pytest.raises(NotAllowed):
        people.authenticate(token)
