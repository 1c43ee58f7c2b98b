"""Reading in bulk must be indistinguishable from asking pydantic about each record."""

import json
from datetime import UTC, datetime
from typing import Annotated, Literal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, Field, model_validator

from sickbay.streams import columns
from sickbay.streams.events.base import Event
from sickbay.streams.events.health import Review
from sickbay.streams.log import Batch, Partition
from sickbay.streams.plain_json import plain_parser
from sickbay.streams.topics import REVIEWS, Topic

START = b'{"type":"review","group":"g","agent":"a"'
GOOD = START + b"}"

NUMBERS = b"0 -0 -0.0 1 1.0 1e0 1E2 0.5 .5 5. 01 +1 -1 1.0000000000000001 1.0000001 0.1e-99 1e400"
NUMBERS += b" NaN Infinity -Infinity Inf 9007199254740991 9007199254740992 9007199254740993 1e22"
OTHERS = b'null true false [] {} "" "1" "live" "Live" "scored" "review" "tick" "\\u006cive"'
TEXTS = [
    *(b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xc3", b"\n", b"\0", b"\x7f"),
    *(rb"\ud800", rb"\udc00x", rb"\ud83d\ude00", rb"\u0000", rb"\u00e9", rb"\x", rb"\/\"\\"),
    *(text.encode() for text in ["é日本", "😀", "x" * 256, "x" * 257, "é" * 256, "é" * 257, "}{"]),
    *b"2027-01-02T03:04:05Z 2027-01-02T03:04:05 2027-01-02 2027-02-30T00:00:00Z".split(),
    *b"2027-01-02T03:04:05.1+05:30 2027-01-02T03:04:05.1234567Z 2027-01-02T24:00:00Z".split(),
    *b"0001-01-01T00:00:00+14:00 9999-12-31T23:59:59-12:00 0001-01-01T00:00:00Z".split(),
    *b"2028-02-29T23:59:60Z 2027-01-02T03:04:05-23:59 2027-00-01T00:00:00Z 1700000000".split(),
]
VALUES = [*NUMBERS.split(), *OTHERS.split(), *(b'"%s"' % text for text in TEXTS)]
NAMES = [name.encode() for name in [*Review.model_fields, "unknown"]]
ODD = [
    *(None, b"", b"{}", b"null", b"[]", b"\n", b" " + GOOD, GOOD + b"\n", b"\xef\xbb\xbf" + GOOD),
    *(GOOD + GOOD, GOOD + b"\n" + GOOD, START, START + b",}", START + b",", b'"score":1}'),
    *(b'{"group":"g","agent":"a"}', b'{"type":"review","group":"g"}', b'{"type":"tick"}'),
    *(
        b'{"type":"tick","group":"g"}',
        START + b',"score":null,"score":1}',
        START + b',"v":1,"v":1}',
    ),
]


@pytest.fixture(autouse=True)
def always_in_bulk(monkeypatch):
    monkeypatch.setattr(columns, "BULK_RECORDS", 1)
    columns.warm_up(REVIEWS)


def record(members):
    whole = {b"type": b'"review"', b"group": b'"g"', b"agent": b'"a"', **members}
    return b"{" + b",".join(b'"%s":%s' % member for member in whole.items()) + b"}"


def assert_as_pydantic_would(values, topic=REVIEWS):
    offsets = range(5, 5 + len(values))
    batch = Batch(Partition(topic, 0), 1, offsets, offsets, [None] * len(values), values)
    bulk, singly = columns.decode_columns(batch), columns._decode_singly(batch)

    assert bulk.rejected == singly.rejected
    assert bulk.tables.keys() == singly.tables.keys()
    for model, table in bulk.tables.items():
        assert table.schema == singly.tables[model].schema
        # As text, so that -0.0 differs from 0.0.
        assert repr(table.to_pylist()) == repr(singly.tables[model].to_pylist())


def test_what_clients_usually_send_is_all_read_in_bulk():
    ours = Review(group="é", agent="a", seq=7, time=datetime.now(UTC), score=1e-7, failed=True)
    foreign = json.dumps({"type": "review", "group": "g", "agent": "a", "score": 1, "task": None})
    values = [ours.encode(), foreign.encode()]

    assert plain_parser(Review, tagged=True).parse(values).rows.tolist() == [0, 1]
    assert_as_pydantic_would(values)


@pytest.mark.parametrize("name", ["v", "type", "group", "seq", "score", "rules", "mode", "standby"])
def test_each_odd_value_of_each_kind_of_field_is_read_as_pydantic_would(name):
    # One at a time, as a letter that never was leaves its whole batch to pydantic.
    for value in VALUES:
        assert_as_pydantic_would([GOOD, record({name.encode(): value})])


def test_each_odd_time_or_record_is_read_as_pydantic_would_and_leaves_its_neighbours_alone():
    for odd in [*ODD, *(record({b"time": value}) for value in VALUES)]:
        assert_as_pydantic_would([GOOD, odd, GOOD])


generated = st.one_of(
    st.sampled_from(VALUES),
    st.builds(lambda x: json.dumps(x).encode(), st.floats() | st.floats(0, 1) | st.text()),
    st.builds(lambda time: f'"{time.isoformat()}+01:00"'.encode(), st.datetimes()),
)
whole = st.builds(record, st.dictionaries(st.sampled_from(NAMES), generated, max_size=2))
halves = st.builds(lambda text, cut: [text[:cut], text[cut:]], whole, st.integers(1, 60))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(whole | st.sampled_from(ODD), min_size=1) | halves, min_size=1), st.data())
def test_any_batch_is_read_as_pydantic_would_wherever_it_is_cut(runs, data):
    values = [value for run in runs for value in run]
    cut = data.draw(st.integers(0, len(values) - 1))

    assert_as_pydantic_would(values[: cut + 1])
    assert_as_pydantic_would(values[cut:])


def test_a_record_with_any_one_byte_changed_or_missing_is_read_as_pydantic_would():
    members = {b"time": b'"2027-01-02T03:04:05.6+07:08"', b"score": b"-0.5e-1", b"seq": b"10"}
    whole = record(members | {b"failed": b"true", b"task": b"null"})
    swaps = [b"", *(bytes([byte]) for byte in b'09 ",.-e\\\0')]
    parser = plain_parser(Review, tagged=True)
    changed = [whole[:at] + new + whole[at + 1 :] for at in range(len(whole)) for new in swaps]
    taken = [value for value in changed if (parsed := parser.parse([value])) and len(parsed.rows)]

    assert len(taken) > 100
    assert_as_pydantic_would(taken)


def refuse(value):
    raise ValueError("no")


class Constrained(Event):
    type: Literal["review"] = "review"
    agent: str | None = None
    task: Annotated[str, AfterValidator(refuse)] | None = None
    role: Annotated[str, Field(pattern="^x")] | None = None
    input: Annotated[str, Field(min_length=3)] | None = None


class Defaulted(Constrained):
    session: str | None = "default"


class Guarded(Constrained):
    _check = model_validator(mode="after")(refuse)


@pytest.mark.parametrize("model", [Constrained, Defaulted, Guarded])
def test_rules_that_the_pattern_does_not_know_are_left_to_pydantic(model):
    names = [b"task", b"role", b"input", b"session"]
    values = [record({name: value}) for name in names for value in (b'"a"', b"null")]

    assert_as_pydantic_would([GOOD, *values], Topic("own", (model,)))
