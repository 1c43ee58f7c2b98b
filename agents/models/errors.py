"""The ways in which a model call fails."""

from ...streams.errors import SickbayError


class ModelError(SickbayError):
    """Every failure of a call is one of these, whatever the provider."""


class ModelUnavailable(ModelError):
    """No server, no such model or no valid key: asking again will not help until it is fixed."""


class ModelTimeout(ModelError, TimeoutError):
    pass


class PromptTooLong(ModelError):
    pass


class BadReply(ModelError):
    """The model answered, but the answer was cut short or is off its schema."""
