"""Chat models behind one interface. A provider, with its client, is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from ...streams.settings.models import ModelSettings
from .base import Model
from .calls import Call, Message, Observer, Reply, Request, observed, observing
from .errors import BadReply, ModelError, ModelTimeout, ModelUnavailable, PromptTooLong

if TYPE_CHECKING:
    from .ollama import Ollama
    from .openai import OpenAICompatible

__all__ = [
    "BadReply",
    "Call",
    "Message",
    "Model",
    "ModelError",
    "ModelTimeout",
    "ModelUnavailable",
    "Observer",
    "Ollama",
    "OpenAICompatible",
    "PromptTooLong",
    "Reply",
    "Request",
    "observed",
    "observing",
    "open_model",
]

_PROVIDERS = {"Ollama": ".ollama", "OpenAICompatible": ".openai"}


def __getattr__(name: str) -> type[Model]:
    if name not in _PROVIDERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PROVIDERS[name], __name__), name)


def open_model(settings: ModelSettings, name: str) -> Model:
    """The named model at the provider under `[models]`. Nothing connects until it is asked."""
    key = settings.api_key.get_secret_value() if settings.api_key else None
    if settings.provider == "openai":
        from .openai import OpenAICompatible

        return OpenAICompatible(name, url=settings.url, api_key=key, timeout=settings.timeout)
    from .ollama import Ollama

    return Ollama(
        name, url=settings.url, api_key=key, timeout=settings.timeout, context=settings.context
    )
