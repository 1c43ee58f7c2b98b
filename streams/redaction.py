"""Takes secrets out of JSON data, by the name that they stand under and by their shape.

Every pattern starts at a word's edge or a literal, and never backtracks over more than a bounded
stretch, so the time is linear in the text.
"""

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
    "authorization",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "encryption key",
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
    "subscription key",
    "token",
)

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
    ("://",): r"(?P<kept>://[^\s:/@]{0,256}+:)[^\s/]{1,256}(?=@)",  # a password in a URL
}
_PATTERNS = [(hints, re.compile(shape, re.ASCII)) for hints, shape in _SHAPES.items()]

_ASSIGNED = re.compile(
    r"""\\?["']?[ \t]{0,8}(?:=>|:=|[:=](?!=))[ \t]{0,8}
    (?: \\"(?P<escaped>[^"]++)(?<=\\)"
      | "(?P<double>(?:[^"\\\n]|\\.)++)
      | '(?P<single>(?:[^'\\\n]|\\.)++)
      | (?i:(?:basic|bearer|token)[ ])?(?P<bare>[^\s"'&,{\[][^\s"'&,]*+) )""",
    re.VERBOSE,
)


class Redactor:
    def __init__(self, more_names: Iterable[str] = ()) -> None:
        names = [_words(name) for name in (*SECRET_NAMES, *more_names) if _words(name)]
        self._endings = tuple("".join(words) for words in names)
        self._named = re.compile(
            "(?:{})(?![a-z])".format("|".join("[ _.-]?".join(map(re.escape, n)) for n in names)),
            re.IGNORECASE,
        )
        self._name_hints = _shortest({words[-1] for words in names})
        self._hints = [*self._name_hints, *(hint for hints in _SHAPES for hint in hints)]

    def suspects(self, text: str) -> bool:
        """False only if the text, which may be JSON, certainly holds nothing to redact."""
        return any(map(text.lower().__contains__, self._hints))

    def redact(self, data: Any) -> Any:
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, list):
            items = cast(list[Any], data)
            # Headers often come as pairs.
            if len(items) == 2 and isinstance(items[0], str) and self._is_secret(*items):
                return [items[0], REDACTED]
            return [self.redact(item) for item in items]
        if isinstance(data, dict):
            return {
                self._text(name): REDACTED if self._is_secret(name, value) else self.redact(value)
                for name, value in cast(dict[str, Any], data).items()
            }
        return data

    def _is_secret(self, name: str, value: object) -> bool:
        if value is None or isinstance(value, bool) or len(name) > 64:
            return False
        return "".join(_words(name)).endswith(self._endings)

    def _text(self, text: str) -> str:
        lowered = text.lower()
        for hints, pattern in _PATTERNS:
            if any(map(lowered.__contains__, hints)):
                text = pattern.sub(_replacement, text)
        if any(map(lowered.__contains__, self._name_hints)):
            text = self._assignments(text)
        return text

    def _assignments(self, text: str) -> str:
        """As in `password=x`, in a URL, a header, a repr or JSON inside a string."""
        kept: list[str] = []
        done = 0
        for name in self._named.finditer(text):
            if name.start() >= done and (value := _ASSIGNED.match(text, name.end())):
                start, end = value.span(value.lastgroup or 0)
                kept += text[done:start], REDACTED
                done = end - (value.lastgroup == "escaped")
        return "".join(kept) + text[done:]


def _replacement(match: re.Match[str]) -> str:
    return match.groupdict().get("kept", "") + REDACTED


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _shortest(words: set[str]) -> list[str]:
    return sorted(word for word in words if not any(part in word for part in words - {word}))
