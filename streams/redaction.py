"""Takes secrets out of JSON data, by their name, their shape, and the environment's values.

Every pattern starts at a word's edge or a literal, and never backtracks over more than a bounded
stretch, so the time is linear in the text.
"""

import json
import os
import re
from collections.abc import Iterable
from typing import Any, cast

REDACTED = "[REDACTED]"

# A name is secret if it ends in one of these, ignoring case and separators. So `access_token` and
# `X-Api-Key` are, and `max_tokens` and `token_count` are not.
SECRET_NAMES = (
    "access key",
    "account key",
    "api key",
    "api keys",
    "app key",
    "auth",
    "authorization",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "cvc",
    "cvv",
    "db pass",
    "encryption key",
    "license key",
    "master key",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "passwords",
    "private key",
    "pwd",
    "secret",
    "secret key",
    "secrets",
    "signing key",
    "ssh key",
    "subscription key",
    "token",
)

# As in `password2` and `SecretString`.
_QUALIFIER = r"(?:[ _.-]?(?:[0-9]{1,2}|base|confirm|confirmation|hash|string|value))?"
_VARIABLE = r"(?-i:_KEY|_PASS)"
_LABELLED = (("name", "value"), ("key", "value"), ("Name", "Value"), ("Key", "Value"))
_SHORTEST_VALUE = 12
"""Of a secret in the environment. A shorter one, such as `postgres`, may be an ordinary word."""

_EDGE = r"(?<![A-Za-z0-9_-])"

# For each shape, text that must be present, which is far quicker to look for than the pattern.
_SHAPES = {
    ("private key",): (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
        r"(?s:.*?)(?:-----END[A-Z ]{1,40}-----|\Z)"
    ),
    ("sk-",): _EDGE + r"sk-[\w-]{20,}",  # OpenAI, Anthropic and their like
    ("k_live_", "k_test_", "whsec_"): _EDGE + r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}",  # Stripe
    ("akia", "asia"): _EDGE + r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    ("aiza", "ya29."): _EDGE + r"(?:AIza|ya29\.)[\w-]{30,}",  # Google
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"): (
        _EDGE + r"(?:gh[pousr]_|github_pat_|glpat-)[\w-]{20,}"
    ),
    ("hf_", "gsk_", "npm_", "xai-", "pypi-"): (
        _EDGE + r"(?:(?:hf_|gsk_|npm_|xai-)[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,})"
    ),
    ("xox", "xapp-"): _EDGE + r"(?:xox[a-z]|xapp)-[\w-]{10,}",  # Slack
    ("hooks.slack.com",): r"(?<=hooks\.slack\.com/services/)[\w/]+",
    ("eyj",): _EDGE + r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JSON Web Tokens
    ("bearer ",): r"(?i:(?<=bearer ))[\w.~+/-]{16,}=*",
    ("://",): r"(?P<kept>://[^\s:/@]{0,256}+:)(?!\d*+/)[^\s\"]{1,256}(?=@)",  # a URL's password
    ("key=", "sig=", "signature="): r"(?P<kept>[?&](?i:key|sig|[\w-]{0,16}signature)=)[\w%-]{16,}",
    ("curl ",): r"(?P<kept> (?:-u|--user) [\"']?[^\s:]{1,256}+:)[^\s\"']+",
    ("cookie: ", "authorization: "): (
        r"(?P<kept>(?i:cookie: |authorization: (?:basic |bearer )?))[^\r\n\"'\\]+"
    ),
}
_PATTERNS = [(hints, re.compile(shape, re.ASCII)) for hints, shape in _SHAPES.items()]

_VALUE = r"""
    (?: [bfr]{0,2} (?: \\"(?P<escaped>[^"]++)(?<=\\)"
                     | "{1,3}(?P<double>(?:[^"\\\n]|\\.)++)
                     | '{1,3}(?P<single>(?:[^'\\\n]|\\.)++) )
      | [\[(](?P<listed>["'][^\[\]()]++)
      | (?i:(?:basic|bearer|token)[ ])?+
        (?P<bare>[^\s"'&,{\[](?:[^\s"'&,]|,(?![\s"']|\w{1,32}=)|&(?![&\s]|[\w.-]{1,32}=))*+) )"""

# What may follow a secret's name in text.
_AFTER_A_NAME = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # `password=x`, in a URL, a header, a repr, source code, Markdown or JSON inside a string
        r"""\\?["']?[\]*`]{0,2}+[ \t]{0,8}
            (?>=>|:=|:[ ]?\w{1,16}[ ]=(?!=)|[:=](?!=))(?:\*\*(?=[ ]))?+[ \t]{0,8}+"""
        + _VALUE,
        r"""["'],[ ]?["'](?P<paired>[^"'\n]++)["']\)""",
        r">(?P<element>[^<>]++)</",
        # "My password is hunter2", but not "the password is wrong".
        r"""[ ]is:?[ ](?=["']|[^\s\d]{0,64}+\d)""" + _VALUE,
    )
]
_AFTER_AN_OPTION = re.compile(r"[ ]{1,8}+(?!-)" + _VALUE, re.VERBOSE)
_OPTION = re.compile(r"(?<![\w-])--[\w-]{0,32}\Z")


class Redactor:
    """It reads the environment's secrets when it is made."""

    def __init__(self, more_names: Iterable[str] = ()) -> None:
        names = [_words(name) for name in (*SECRET_NAMES, *more_names) if _words(name)]
        spellings = "|".join("[ _.-]?".join(map(re.escape, words)) for words in names)
        named = f"(?:{spellings}|{_VARIABLE}){_QUALIFIER}"
        self._named = re.compile(rf"{named}(?![^\W_])", re.IGNORECASE)
        self._ending = re.compile(rf"{named}[\W_]*\Z", re.IGNORECASE)
        self._name_hints = _shortest({words[-1] for words in names})
        self._values = self._in_environment()
        self._hints = [
            *self._name_hints,
            *(hint for hints in _SHAPES for hint in hints),
            *(json.dumps(value, ensure_ascii=False)[1:-1].lower() for value in self._values),
        ]

    def suspects(self, text: str) -> bool:
        """False only if this JSON certainly holds nothing to redact."""
        return any(map(text.lower().__contains__, self._hints))

    def redact(self, data: Any) -> Any:
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, list):
            return self._list(cast(list[Any], data))
        if isinstance(data, dict):
            return self._dict(cast(dict[str, Any], data))
        return data

    def _list(self, items: list[Any]) -> list[Any]:
        """Headers often come as pairs, and a command's options stand before their values."""
        return [
            self._under(before, item)
            if isinstance(before, str) and (len(items) == 2 or before.startswith("-"))
            else self.redact(item)
            for before, item in zip([None, *items], items, strict=False)
        ]

    def _dict(self, fields: dict[str, Any]) -> dict[str, Any]:
        kept = {self._text(name): self._under(name, value) for name, value in fields.items()}
        # As in {"name": "DB_PASSWORD", "value": ...}.
        for label, content in _LABELLED:
            if content in fields and isinstance(fields.get(label), str):
                kept[content] = REDACTED if self._is_secret(fields[label]) else kept[content]
        return kept

    def _under(self, name: str, value: Any) -> Any:
        says_nothing = value is None or isinstance(value, bool)
        return REDACTED if not says_nothing and self._is_secret(name) else self.redact(value)

    def _is_secret(self, name: str) -> bool:
        return len(name) <= 64 and self._has_name(name.lower()) and bool(self._ending.search(name))

    def _has_name(self, lowered: str) -> bool:
        return any(map(lowered.__contains__, self._name_hints))

    def _text(self, text: str) -> str:
        lowered = text.lower()
        for value in self._values:
            text = text.replace(value, REDACTED)
        for hints, pattern in _PATTERNS:
            if any(map(lowered.__contains__, hints)):
                text = pattern.sub(_replacement, text)
        return self._named_values(text) if self._has_name(lowered) else text

    def _named_values(self, text: str) -> str:
        kept: list[str] = []
        done = 0
        for name in self._named.finditer(text):
            if name.start() >= done and (value := _value_after(name)):
                start, end = value.span(value.lastgroup or 0)
                kept += text[done:start], REDACTED
                done = end - (value.lastgroup == "escaped")
        return "".join(kept) + text[done:]

    def _in_environment(self) -> list[str]:
        """The longest first, in case one holds another. `PWD` and its like are only paths."""
        named = {value.strip() for name, value in os.environ.items() if self._is_secret(name)}
        values = [v for v in named if len(v) >= _SHORTEST_VALUE and not os.path.exists(v)]  # noqa: PTH110
        return sorted(values, key=len, reverse=True)


def _value_after(name: re.Match[str]) -> re.Match[str] | None:
    text, (start, end) = name.string, name.span()
    is_option = _OPTION.search(text, max(start - 34, 0), start)
    patterns = [*_AFTER_A_NAME, _AFTER_AN_OPTION] if is_option else _AFTER_A_NAME
    return next(filter(None, (pattern.match(text, end) for pattern in patterns)), None)


def _replacement(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + REDACTED


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _shortest(words: set[str]) -> list[str]:
    return sorted(word for word in words if not any(part in word for part in words - {word}))
