import dataclasses
import io
import json
import math
from collections import namedtuple
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr
from support.logs import logged

from sickbay.streams.client import Client
from sickbay.streams.errors import BadSettings
from sickbay.streams.events.runs import RunStarted
from sickbay.streams.payloads import cleaned, read_payloads, snapshot
from sickbay.streams.settings import load_settings
from sickbay.streams.settings.capture import CaptureSettings
from sickbay.streams.topics import OUTPUTS

GONE = "[REDACTED]"


def stored(payloads, /, **capture):
    with Client(load_settings(capture=capture)) as client:
        client.send(RunStarted(group="g", run="r"), payloads)
        client.flush(60)
        refs = logged(OUTPUTS)[-1].payloads or {}
        found = read_payloads(client.log, refs.values())
    return {name: found[ref.digest] for name, ref in refs.items()}


def redacted(value):
    return cleaned(value, CaptureSettings())


def test_a_payload_larger_than_a_kafka_record_comes_back_whole(backend):
    payloads = {"input": "ü" * 1_500_000, "output": None}
    assert stored(payloads) == payloads


def test_equal_payloads_have_different_digests():
    stored({"a": "yes", "b": "yes"})
    refs = logged(OUTPUTS)[0].payloads
    assert refs["a"].digest != refs["b"].digest


def test_a_payload_is_copied_when_it_is_sent():
    with Client(load_settings()) as client:
        cart = ["book"]
        client.send(RunStarted(group="g", run="r"), {"input": cart})
        cart.clear()
        client.flush()
        found = read_payloads(client.log, logged(OUTPUTS)[0].payloads.values())
    assert list(found.values()) == [["book"]]


def test_a_secret_reaches_no_file_and_metadata_only_capture_keeps_no_text():
    assert stored({"input": {"password": "hunter2"}}) == {"input": {"password": GONE}}
    assert stored({"input": "hunter2"}, payloads=False) == {}
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*.sqlite*"))


def test_a_masking_function_comes_from_code_or_settings_and_fails_closed(caplog):
    assert stored({"input": "Ada"}, mask=str.swapcase) == {"input": "aDA"}
    assert stored({"input": "a b"}, mask="string:capwords") == {"input": "A B"}
    assert "NOT KEPT" in stored({"input": "private"}, mask=int)["input"]
    assert "masking raised ValueError" in caplog.text
    assert "private" not in caplog.text
    with pytest.raises(BadSettings, match=r"capture\.mask"):
        load_settings(capture={"mask": "nowhere:mask"})


class Login(BaseModel):
    user: str
    pin: SecretStr


@dataclasses.dataclass
class Point:
    x: int


class Hostile:
    def __repr__(self):
        raise RuntimeError


def cycle():
    value = {"token": "abc"}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (Login(user="u", pin="1234"), {"user": "u", "pin": "SecretStr('**********')"}),
        ([Point(1), namedtuple("P", "x")(2), {3}], [{"x": 1}, {"x": 2}, [3]]),
        ({1: b"\xff", (1, 2): 2**70}, {"1": "\\xff", "(1, 2)": str(2**70)}),
        ([np.arange(2), np.float64(1), math.nan], [[0, 1], 1.0, None]),
        (ValueError("no"), "ValueError('no')"),
        (Decimal("12.50"), "12.50"),
        (Hostile(), "<Hostile>"),
        ("\ud800", "\\ud800"),
        (cycle(), {"token": GONE, "self": "..."}),
        ({"inner": snapshot([1])}, {"inner": [1]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_object_can_be_captured(value, kept):
    assert redacted(value) == kept


def test_deep_nesting_is_cut_and_still_redacted():
    value = "password=hunter2"
    for depth in range(2000):
        value = [value]
        if depth % 50 == 0:
            assert "hunter2" not in json.dumps(redacted(value))


def test_capture_consumes_no_iterator():
    numbers, file = (n for n in range(3)), io.StringIO("line")
    snapshot({"numbers": numbers, "file": file})
    assert (list(numbers), file.read()) == ([0, 1, 2], "line")


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("use ", "sk-" + "proj-" + "a1" * 12, " now"),
        ("key\n", "AKIA" + "A1" * 8, "."),
        ("", "ghp_" + "a" * 36, ""),
        ("", "xoxb-" + "1" * 20, ""),
        ("", "AIza" + "b" * 35, ""),
        ("", "sk_live_" + "c" * 24, ""),
        ("jwt ", ".".join(["eyJ" + "a" * 12, "b" * 12, "c" * 12]), ""),
        ("curl -H 'X: Bearer ", "t" * 20, "'"),
        ("Authorization: Basic ", "dXNlcjpwYXNz", "\nHost: x"),
        ("postgres://app:", "p@ss", "@db/orders"),
        ("https://hooks.slack.com/services/", "T0/B0/xyz", ""),
        ("a ", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", " b"),
        ("GET /?apiKey=", "abc", "&q=1"),
        ("DB_PASSWORD=", "hunter2", "\nDEBUG=1"),
        ('{"client_secret": "', 'two \\" words', '", "n": 1}'),
        ('{\\"password\\": \\"', "hunter2", '\\"}'),
        ("Login(user='u', password='", "two words", "')"),
        ("psql --db-password ", "hunter2", " -h db"),
        ("curl -u app:", "hunter2", " https://api.test"),
        ("postgres://app:", "a/b+c", "@db/orders"),
        ("GET /file?sv=1&sig=", "a%2Fb" * 6, "&sp=r"),
        ("Cookie: ", "theme=dark; session=abc", "\nHost: x"),
        ("Authorization: ", "ApiKey abc", "\nHost: x"),
        ("<password>", "two words", "</password>"),
        ("{'password': b'", "hunter2", "'}"),
        ("{'api_keys': [", "'a', 'b'", "]}"),
        ("[('password', '", "hunter2", "')]"),
        ('password: str = "', "hunter2", '"'),
        ('password = """', "hunter2", '"""'),
        ("os.environ['OPENAI_KEY'] = '", "abc", "'"),
        ("**Password:** ", "hunter2", ""),
        ("password=", "a,b&c", ", user=u"),
        ("my password is ", "hunter2", " if that helps"),
    ],
)
def test_secrets_in_text_are_redacted(before, secret, after):
    assert redacted([before + secret + after]) == [before + GONE + after]


def test_secrets_are_redacted_by_name_at_any_depth():
    value = {"a": [{"X-Api-Key": 1, "accessToken": ["t"]}], "h": [["Cookie", "c"]], "ssn": "1"}
    assert cleaned(value, CaptureSettings(secret_keys=("SSN",))) == {
        "a": [{"X-Api-Key": GONE, "accessToken": GONE}],
        "h": [["Cookie", GONE]],
        "ssn": GONE,
    }
    assert cleaned(value, CaptureSettings(redact=False)) == value


@pytest.mark.parametrize(
    "value",
    [
        namedtuple("Login", "user host password")("u", "h", "hunter2"),
        [2**70, namedtuple("Login", "user host password")("u", "h", "hunter2")],
        {"auth": ("u", "hunter2")},
        {"password2": "hunter2", "password_confirmation": "hunter2", "SecretString": "hunter2"},
        {"env": [{"name": "DB_PASS", "value": "hunter2"}]},
        ["psql", "--password", "hunter2", "orders"],
    ],
    ids=range(6),
)
def test_secrets_are_redacted_in_the_forms_that_programs_give_them(value):
    assert "hunter2" not in json.dumps(redacted(value))


def test_a_secret_of_the_environment_is_redacted_whatever_its_shape(monkeypatch, tmp_path):
    monkeypatch.setenv("VENDOR_KEY", secret := '0f3a"9c77b1e2')
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    monkeypatch.setenv("PWD", str(tmp_path))
    assert redacted(f"401 for {secret} at postgres") == f"401 for {GONE} at postgres"
    assert redacted(str(tmp_path)) == str(tmp_path)


@pytest.mark.parametrize(
    "value",
    [
        {"author": "a", "sort_key": "b", "first_pass": "c", "columns": ["id", "token", "name"]},
        "The password is wrong. Use --no-auth --verbose, and ask for a token from a@b.test",
        {"max_tokens": 5, "token_count": 2, "key": "k", "has_password": True, "secretary": "Bo"},
        "Reset your password in the task-management-dashboard-settings page; tokens: 12",
        "if token == expected: see http://localhost:8080/a@b",
    ],
)
def test_ordinary_text_is_left_alone(value):
    assert redacted(value) == value


@pytest.mark.parametrize(
    "piece",
    [
        "eyJ",
        "eyJaaaaaaaa-",
        "sk-",
        "://a:",
        'token="',
        'token=\\"',
        "token ",
        "-----BEGIN ",
        "token>",
        "token=['",
        "token','",
        "token is ",
        "--token -",
        "token=a,",
        "curl -u ",
        "?key=",
    ],
)
def test_a_megabyte_of_near_misses_does_not_stall_the_patterns(piece):
    # A quadratic pattern would need hours, and meet the suite's timeout.
    assert redacted("private key " + piece * (1_000_000 // len(piece))).startswith("private key")


@given(
    st.recursive(
        st.text("ab:=\"' é") | st.integers(-9, 9), lambda inner: st.lists(inner, max_size=3)
    )
)
def test_data_without_secrets_is_kept_exactly(value):
    assert redacted(value) == value
