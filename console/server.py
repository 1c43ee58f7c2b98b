"""The console as a part of `sickbay up`."""

import os
import socket
import threading
from contextlib import closing

import uvicorn

from ..streams.brakes.people import People
from ..streams.errors import BadSettings
from ..streams.settings import Settings
from ..streams.settings.console import ConsoleSettings
from .app import create_app
from .backend import Backend

FIRST_PERSON = "admin"


def run(settings: Settings, stop: threading.Event) -> None:
    with _listen(settings.console) as listener, closing(Backend(settings)) as backend:
        config = uvicorn.Config(
            create_app(backend),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)

        def end_when_told() -> None:
            stop.wait()
            server.should_exit = True

        threading.Thread(target=end_when_told, daemon=True).start()
        bound = settings.console.model_copy(update={"port": listener.getsockname()[1]})
        print(_welcome(backend.desk.people, bound.address), flush=True)
        server.run([listener])


def _listen(console: ConsoleSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in console.host else socket.AF_INET
    try:
        listener = socket.create_server((console.host, console.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise BadSettings(
            f"the console cannot listen on {console.host}:{console.port}: {cause}; "
            "choose another with --port, or under [console]"
        ) from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _welcome(people: People, address: str) -> str:
    if any("view" in person.rights or person.name == FIRST_PERSON for person in people.all()):
        return f"Console: {address}  (`sickbay people add NAME --role ROLE` makes a token for it)"
    token = people.add(FIRST_PERSON, ("view", "approve", "operate", "ingest"), role=FIRST_PERSON)
    # After the #, the token reaches no proxy's log.
    return (
        f"Console: {address}/signin#token={token}\n"
        f"This link signs in as {FIRST_PERSON}, with every right. It is shown only once."
    )
