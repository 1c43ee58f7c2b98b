"""A compiled scanner that cuts flat JSON objects into the text of each field.

It takes only unsurprising JSON: known keys, each once; no escapes; short whole numbers; and at most
one space after a colon or a comma. Each record must be followed by a zero byte, which fits nowhere
in that grammar, so no loop here can run past the end.
"""

import numpy as np
from numpy.typing import NDArray

from ..detectors.compiler import Loop, kernel
from ..detectors.records import Records, record

Bytes = NDArray[np.uint8]
Places = NDArray[np.int32]

TEXT, INSTANT, WHOLE, NUMBER, TRUTH = range(5)
MAX_KEY = 64
KEY = record(
    text=(np.uint8, MAX_KEY),  # with its quotes and its colon
    length=np.int64,
    grammar=np.int64,
    nullable=bool,
    follower=np.int64,  # the key that came next the last time, which is tried first
)

_NO = 0
"""Where a token ends that is not there."""
_MAX_DIGITS = 15
_QUOTE, _BACKSLASH, _SPACE, _COMMA, _OPEN, _CLOSE = b'"\\ ,{}'
_ZERO, _TWO, _NINE, _POINT, _PLUS, _MINUS, _E, _CAPITAL_E, _Z = b"029.+-eEZ"
_NULL, _TRUE, _FALSE, _DATE_AND_TIME, _ZONE = (
    np.frombuffer(word, np.uint8)
    for word in (b"null", b"true", b"false", b"####-##-##T##:##:##", b"##:##")
)
_ANY_DIGIT = ord("#")


def _scan(
    data: Bytes,
    ends: NDArray[np.int64],
    keys: Records,
    starts: Places,
    lengths: Places,
    plain: NDArray[np.bool_],
) -> None:
    """Fills in `starts` and `lengths` by key and row. A null or absent value has no length."""
    at = 0
    for row in range(len(ends)):
        plain[row] = _object(data, at, keys, starts, lengths, row) == ends[row]
        if not plain[row]:
            for key in range(len(keys)):
                lengths[key, row] = 0
        at = ends[row] + 1


def _gather(data: Bytes, starts: Places, lengths: Places, text: Bytes, offsets: Places) -> None:
    """One key's values, end to end, as Arrow lays out text."""
    # Unsigned indices spare numba the check for negative ones.
    end = np.uint64(0)
    for row in range(len(starts)):
        start, length = np.uint64(starts[row]), np.uint64(lengths[row])
        for place in range(length):
            text[end + place] = data[start + place]
        end += length
        offsets[row + 1] = end


SCAN, GATHER = Loop(_scan), Loop(_gather)


@kernel
def _object(data: Bytes, at: int, keys: Records, starts: Places, lengths: Places, row: int) -> int:
    if data[at] != _OPEN:
        return -1
    key = len(keys) - 1
    while True:
        at += 2 if data[at + 1] == _SPACE else 1
        key = _key(data, at, keys, key)
        if key < 0 or starts[key, row]:
            return -1
        at += keys[key]["length"]
        at += 1 if data[at] == _SPACE else 0
        grammar = keys[key]["grammar"]
        end = _value(data, at, grammar)
        if end:
            quotes = 1 if grammar <= INSTANT else 0
            starts[key, row], lengths[key, row] = at + quotes, end - at - 2 * quotes
        elif keys[key]["nullable"] and _like(data, at, _NULL):
            starts[key, row], end = at, at + len(_NULL)
        else:
            return -1
        at = end
        if data[at] != _COMMA:
            return at + 1 if data[at] == _CLOSE else -1


@kernel
def _key(data: Bytes, at: int, keys: Records, previous: int) -> int:
    key = keys[previous]["follower"]
    for _ in range(len(keys)):
        text, place = keys[key]["text"], 0
        while text[np.uint64(place)] and text[np.uint64(place)] == data[np.uint64(at + place)]:
            place += 1
        if place == keys[key]["length"]:
            keys[previous]["follower"] = key
            return key
        key = (key + 1) % len(keys)
    return -1


@kernel
def _value(data: Bytes, at: int, grammar: int) -> int:
    """This and the rest return where the token ends."""
    if grammar == TEXT:
        return _text(data, at)
    if grammar == INSTANT:
        return _instant(data, at)
    if grammar == TRUTH:
        return _like(data, at, _TRUE) or _like(data, at, _FALSE)
    return _number(data, at, grammar == NUMBER)


@kernel
def _text(data: Bytes, at: int) -> int:
    if data[at] != _QUOTE:
        return _NO
    for end in range(at + 1, len(data)):
        byte = data[np.uint64(end)]
        if byte < _SPACE or byte in (_QUOTE, _BACKSLASH):
            return end + 1 if byte == _QUOTE and end > at + 1 else _NO
    return _NO


@kernel
def _instant(data: Bytes, at: int) -> int:
    if data[at] != _QUOTE or data[at + 1] != _TWO:
        return _NO
    end = _like(data, at + 1, _DATE_AND_TIME)
    if end and data[end] == _POINT:
        end = _digits(data, end + 1, 6)
    if end and (data[end] == _PLUS or data[end] == _MINUS):
        end = _like(data, end + 1, _ZONE)
    else:
        end = end + 1 if end and data[end] == _Z else _NO
    return end + 1 if end and data[end] == _QUOTE else _NO


@kernel
def _number(data: Bytes, at: int, fractional: bool) -> int:
    first = at + 1 if data[at] == _MINUS else at
    end = first + 1 if data[first] == _ZERO else _digits(data, first, _MAX_DIGITS)
    if end and fractional and data[end] == _POINT:
        end = _digits(data, end + 1, 2 * _MAX_DIGITS)
    elif data[first] == _ZERO and first > at:
        return _NO  # Parsers disagree on the sign of -0.
    if end and fractional and (data[end] == _E or data[end] == _CAPITAL_E):
        signed = data[end + 1] == _PLUS or data[end + 1] == _MINUS
        end = _digits(data, end + 2 if signed else end + 1, 2)
    return end


@kernel
def _digits(data: Bytes, at: int, most: int) -> int:
    end = at
    while _ZERO <= data[np.uint64(end)] <= _NINE:
        end += 1
    return end if 0 < end - at <= most else _NO


@kernel
def _like(data: Bytes, at: int, pattern: Bytes) -> int:
    for place in range(len(pattern)):
        byte, wanted = data[np.uint64(at + place)], pattern[place]
        if not (_ZERO <= byte <= _NINE if wanted == _ANY_DIGIT else byte == wanted):
            return _NO
    return at + len(pattern)
