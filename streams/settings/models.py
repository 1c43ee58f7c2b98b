"""The models that judges and the reference workload use."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr

from ..events.base import Name, Value


class ModelSettings(Value):
    provider: Literal["ollama", "openai"] = "ollama"
    """`openai` is any endpoint that speaks OpenAI's chat completions."""
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """By default `$OLLAMA_HOST` or `$OPENAI_BASE_URL`, else the provider's usual address."""
    api_key: SecretStr | None = None
    judge: Name = "qwen3:14b"
    agent: Name = "nemotron-3-nano:4b"
    """The reference workload's primaries."""
    standby: Name | None = None
    """The reference workload's standbys, if they use another model."""
    timeout: Annotated[float, Field(gt=0)] = 120
    context: Annotated[int, Field(gt=0)] | None = None
    """Ollama's context window in tokens. By default, the server's."""
