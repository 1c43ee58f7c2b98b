"""From settings to the options of an aiokafka client, and what to say when it cannot connect."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from aiokafka import conn, errors
from aiokafka.protocol.metadata import MetadataRequest

from ..errors import BadSettings, LogUnavailable, SickbayError
from ..settings import Settings
from ..settings.kafka import KafkaSettings

# Unless the program has set up logging, aiokafka would print each of its retries.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, settings: Settings) -> None:
        self.url = settings.url or ""
        self.timeout = settings.kafka.timeout
        self._brokers = _brokers(self.url)
        self._security = _security(settings.kafka)

    @property
    def options(self) -> dict[str, Any]:
        servers = [f"[{host}]:{p}" if ":" in host else f"{host}:{p}" for host, p in self._brokers]
        return {"bootstrap_servers": servers, "client_id": "sickbay", **self._security}

    def unavailable(self, cause: str) -> LogUnavailable:
        return LogUnavailable(
            f"Kafka at {self.url} {cause}; start it or correct SICKBAY_URL, "
            "or unset SICKBAY_URL to use the embedded log"
        )

    def explain(self, error: BaseException) -> SickbayError:
        """Ours, for one of aiokafka's errors."""
        match error:
            case errors.TopicAuthorizationFailedError() | errors.GroupAuthorizationFailedError():
                return BadSettings(f"Kafka refused access ({error}); see docs/kafka.md for ACLs")
            case errors.InvalidSessionTimeoutError():
                return BadSettings(
                    "Kafka refused kafka.session_seconds; keep it between the broker's "
                    "group.min.session.timeout.ms (by default 6 s) and its maximum"
                )
            case _:
                return self.unavailable(f"does not answer ({error!r})")

    async def diagnose(self) -> SickbayError:
        """Connects once more by hand, because aiokafka's bootstrap does not say why it failed."""
        connect: Any = conn.create_conn  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
        try:
            async with asyncio.timeout(min(self.timeout, 2)):
                link = await connect(*self._brokers[0], **self._security)
                try:
                    await link.send(MetadataRequest([]))
                finally:
                    link.close()
        except ssl.SSLCertVerificationError as error:
            return BadSettings(
                f"the certificate of Kafka at {self.url} is not trusted ({error.verify_message}); "
                "set kafka.ca_file to the authority that signed it"
            )
        except errors.UnsupportedSaslMechanismError as error:
            return BadSettings(f"Kafka at {self.url} needs another kafka.sasl_mechanism: {error}")
        except (errors.SaslAuthenticationFailed, errors.AuthenticationFailedError):
            return BadSettings(
                f"Kafka at {self.url} refused the login; check kafka.username and kafka.password"
            )
        except (ssl.SSLError, ConnectionResetError, errors.KafkaError):
            return LogUnavailable(
                f"Kafka at {self.url} hung up; if it is running, check that kafka.tls, "
                "kafka.cert_file and kafka.username suit that port"
            )
        except TimeoutError:
            return self.unavailable("does not answer")
        except OSError as error:
            return self.unavailable(f"cannot be reached ({error.strerror or error})")
        return self.unavailable("is not ready, or advertises an address that cannot be reached")


async def hang_up(closing: Awaitable[object]) -> None:
    """Closing waits on the broker, which may be gone, and which never answers the end of TLS."""
    with suppress(errors.KafkaError, OSError):
        await asyncio.wait_for(closing, 0.1)


def _brokers(url: str) -> list[tuple[str, int]]:
    brokers: list[tuple[str, int]] = []
    for address in url.split(","):
        try:
            parts = urlsplit("//" + address.strip().removeprefix("kafka://"))
            if not parts.hostname or parts.username or parts.path.strip("/"):
                raise ValueError
            brokers.append((parts.hostname, parts.port or 9092))
        except ValueError:
            raise BadSettings(
                "wrong setting: url: write it as kafka://host:port[,host:port], "
                "with any login in kafka.username and kafka.password"
            ) from None
    return brokers


def _security(kafka: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if kafka.encrypted else "PLAINTEXT"
    options: dict[str, Any] = {"security_protocol": transport}
    if kafka.encrypted:
        try:
            context = options["ssl_context"] = ssl.create_default_context(cafile=kafka.ca_file)
            if kafka.cert_file:
                context.load_cert_chain(kafka.cert_file, kafka.key_file, password="")
        except ssl.SSLError as error:
            raise BadSettings(
                f"kafka.ca_file, cert_file and key_file must be unencrypted PEM files: {error}"
            ) from None
    if kafka.password:
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": kafka.sasl_mechanism,
            "sasl_plain_username": kafka.username,
            "sasl_plain_password": kafka.password.get_secret_value(),
        }
    return options
