"""How to reach Kafka, and how to lay out the topics there."""

from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from ..events.base import Value

Seconds = Annotated[float, Field(gt=0, le=600)]


class KafkaSettings(Value):
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$")] = "sickbay"
    """Topics are named `prefix.reviews` and so on. It is also the workers' consumer group."""
    partitions: Annotated[int, Field(ge=1, le=1024)] = 6
    """For topics that do not exist yet."""
    replicas: Annotated[int, Field(ge=1, le=32)] | None = None
    """For topics that do not exist yet. By default 3, or every broker of a smaller cluster."""
    timeout: Seconds = 5
    checkpoint_seconds: Seconds = 5
    session_seconds: Seconds = 6
    """How long a worker may be silent before the others take over its partitions."""

    tls: bool | None = None
    """By default on when a certificate or a password is set."""
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    username: str | None = None
    password: SecretStr | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"

    @property
    def encrypted(self) -> bool:
        if self.tls is None:
            return bool(self.ca_file or self.cert_file or self.password)
        return self.tls

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("set both username and password, or neither")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs the cert_file that goes with it")
        return self
