"""What every request passes before any route sees it. A path needs a token unless it is listed."""

import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..streams.brakes.people import NotAllowed, People, Person
from ..streams.errors import SickbayError
from ..streams.settings.console import ConsoleSettings
from .assets import STATIC
from .bodies import read_body
from .refusals import refusal

OPEN_PATHS = frozenset({"/signin", "/session", "/healthz", "/readyz", "/openapi.json"})
OPEN_FOLDERS = ("/static/", "/schemas/")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}
_READING = ("GET", "HEAD")


class Gate:
    def __init__(self, app: ASGIApp, console: ConsoleSettings, people: People) -> None:
        self._app = app
        self._people = people
        names = ("localhost", console.host, urlsplit(console.address).hostname, *console.names)
        self._names = {name.lower() for name in names if name}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Routes are matched before the path is decoded, so that a name can hold a slash.
        scope["path"] = path = scope["raw_path"].decode("latin-1")
        request = Request(scope, receive)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                lasts = path.startswith(STATIC) and message["status"] == 200
                headers["Cache-Control"] = "max-age=31536000, immutable" if lasts else "no-store"
            await send(message)

        try:
            self._check_host(request)
            _check_site(request)
            if path not in OPEN_PATHS and not path.startswith(OPEN_FOLDERS):
                request.state.person = self._identify(request)
            if request.method not in _READING:
                receive = await read_body(request)
        except (HTTPException, SickbayError) as error:
            await refusal(request, error)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Another site can point its own name at this address, but cannot make it one of ours."""
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._names and not _is_address(name):
            raise HTTPException(
                403, "the console does not answer to this host name; add it to console.names"
            )

    def _identify(self, request: Request) -> Person:
        if header := request.headers.get("authorization"):
            scheme, _, token = header.partition(" ")
            token = token if scheme.lower() == "bearer" else ""
        else:
            token = request.cookies.get(cookie_name(request), "")
            if token and request.method not in _READING and "origin" not in request.headers:
                raise HTTPException(403, "outside a browser, send the token as a bearer token")
        if not token:
            raise HTTPException(401, "send a token, as in `Authorization: Bearer TOKEN`")
        try:
            return self._people.authenticate(token)
        except NotAllowed as error:
            raise HTTPException(401, str(error)) from None


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two consoles must not sign each other out."""
    port = request.headers["host"].rpartition(":")[2]
    return f"sickbay-{port}" if port.isdecimal() else "sickbay"


def _check_site(request: Request) -> None:
    """Another site may link to a page, as Slack does, and do nothing else."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        allowed = site in ("same-origin", "none") or is_link
    else:
        # Browsers send no Sec-Fetch-Site over plain HTTP, but to loopback.
        host = headers["host"]
        allowed = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    if not allowed:
        raise HTTPException(403, "requests from other sites are refused")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
