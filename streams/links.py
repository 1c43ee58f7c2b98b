"""Names as parts of the console's paths. A name may hold any character."""

from urllib.parse import quote, unquote

# A browser takes these for steps between folders, even when they are percent-encoded.
_DOTS = {".": "=.", "..": "=.."}
_UNDOTTED = {segment: name for name, segment in _DOTS.items()}


def path_of(*names: str) -> str:
    return "/" + "/".join(_DOTS.get(name) or quote(name, safe="") for name in names)


def name_in(segment: str) -> str:
    return _UNDOTTED.get(segment) or unquote(segment)
