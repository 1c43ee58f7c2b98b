"""Errors that a user can act on. Each message is one line that names the cause and the fix."""

from pydantic import ValidationError


class SickbayError(Exception):
    """Commands print these without a traceback."""


class BadSettings(SickbayError):
    pass


class BadInput(SickbayError, ValueError):
    pass


class LogUnavailable(SickbayError):
    """The log could not be reached in time."""


def describe(error: ValidationError) -> str:
    """Pydantic's findings on one line, without the values, which may hold secrets."""
    findings = (
        (".".join(map(str, finding["loc"])), finding["msg"].removeprefix("Value error, "))
        for finding in error.errors()[:5]
    )
    return "; ".join(f"{place}: {message}" if place else message for place, message in findings)
