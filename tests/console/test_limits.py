"""The limits of docs/http.md."""

import gzip
import http.client
import json

import pytest

MIB = 1 << 20
JSON = {"Content-Type": "application/json"}
LIMITS = [("/api/scores", 4 * MIB), ("/v1/logs", 16 * MIB)]


def padded(path, size):
    return (b"[]" if path == "/api/scores" else b"{}").ljust(size)


@pytest.mark.parametrize(("path", "limit"), [*LIMITS, ("/session", 4096)])
def test_a_body_declared_too_large_is_refused_before_it_is_sent(console, path, limit):
    connection = http.client.HTTPConnection(console.address.removeprefix("http://"), timeout=60)
    headers = {"Authorization": console.admin.headers["Authorization"], "Content-Length": limit + 1}
    connection.request("POST", path, headers=headers | JSON)
    answer = connection.getresponse()
    assert answer.status == 413
    assert f"{limit:,} bytes" in json.load(answer)["message"]
    connection.close()


@pytest.mark.parametrize(("path", "limit"), LIMITS)
def test_the_limit_holds_to_the_byte_for_chunks_and_for_what_gzip_unpacks(console, path, limit):
    def statuses(size):
        body, zipped = padded(path, size), JSON | {"Content-Encoding": "gzip"}
        return {
            console.admin.post(path, content=iter([body]), headers=JSON).status_code,
            console.admin.post(path, content=gzip.compress(body, 1), headers=zipped).status_code,
        }

    assert statuses(limit) <= {200, 202}
    assert statuses(limit + 1) == {413}


@pytest.mark.parametrize("path", ["/api/scores", "/api/cases/x/resolve", "/v1/traces", "/session"])
def test_deep_nesting_is_refused(console, path):
    answer = console.admin.post(path, content="[" * 202 + "]" * 202, headers=JSON)
    assert answer.status_code == 400
    assert answer.json()["message"] == "the body is nested more than 200 deep"


def test_nesting_just_inside_the_limit_breaks_nothing(console):
    nested = "[" * 198 + "]" * 198
    for path, body in {
        "/api/scores": nested,
        "/api/cases/x/resolve": f'{{"choice": "answer", "answer": {nested}}}',
        "/v1/logs": f'{{"resourceLogs": {nested}}}',
    }.items():
        assert console.admin.post(path, content=body, headers=JSON).status_code in (400, 422)


def test_deeply_nested_protobuf_is_refused(console):
    def field(number, inner):
        size, varint = len(inner), b""
        while size > 127:
            size, varint = size >> 7, varint + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + varint + bytes([size]) + inner

    value = b""
    for _ in range(200):
        value = field(5, field(1, value))  # An array that holds one value.
    body = field(1, field(2, field(2, field(5, value))))  # As the body of a log record.
    headers = {"Content-Type": "application/x-protobuf"}
    assert console.admin.post("/v1/logs", content=body, headers=headers).status_code == 400


def test_too_many_scores_are_refused(console, group):
    scores = [{"group": group, "agent": "a", "score": 1}] * 10_001
    answer = console.admin.post("/api/scores", json=scores)
    assert answer.status_code == 422
    assert "10000" in answer.json()["message"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        ("{", JSON, 400, "not JSON"),
        ('{"score": NaN}', JSON, 400, "not JSON"),
        (b'{"agent": "\xff"}', JSON, 400, "not JSON"),
        (r'{"agent": "\ud800"}', JSON, 400, "not JSON"),
        ("{}", {"Content-Type": "text/plain"}, 415, "Content-Type"),
        ("{}", JSON | {"Content-Encoding": "gzip"}, 400, "gzip"),
        ("{}", JSON | {"Content-Encoding": "br"}, 415, "gzip"),
    ],
)
def test_a_broken_body_is_refused_with_its_cause(console, body, headers, status, cause):
    answer = console.admin.post("/api/scores", content=body, headers=headers)
    assert answer.status_code == status
    assert cause in answer.json()["message"]
