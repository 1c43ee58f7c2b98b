"""Where the console listens, and the names by which it may be reached."""

from typing import Annotated

from pydantic import Field, HttpUrl

from ..events.base import Name, Value


class ConsoleSettings(Value):
    host: Name = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8765
    """0 takes any free port."""
    url: HttpUrl | None = None
    """Where people reach the console, if not on this machine. Alerts link to it."""
    names: tuple[Name, ...] = ()
    """Host names that it answers to, besides `localhost`, IP addresses and the one in `url`."""

    @property
    def address(self) -> str:
        """What links to the console begin with."""
        if self.url:
            return str(self.url).rstrip("/")
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
