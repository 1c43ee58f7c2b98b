"""Who may do what, and what another site can make a browser do."""

import re
from contextlib import closing

import psutil
import pytest
from fastapi.routing import iter_route_contexts
from support.console import HTML, bearer

from sickbay.console.app import create_app
from sickbay.console.assets import STATIC
from sickbay.console.backend import Backend
from sickbay.streams.settings import load_settings

RIGHTS = {"view", "approve", "operate", "ingest"}
HOLD_NO_DATA = {
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /schemas/",
    "GET /schemas/x.json",
    "GET /signin",
    f"GET {STATIC}/charts.css",
    "POST /session",
    "DELETE /session",
}
OTHER_THAN_USUAL = {
    "POST /api/scores": {"ingest"},
    "POST /v1/traces": {"ingest"},
    "POST /v1/logs": {"ingest"},
    "POST /v1/metrics": {"ingest"},
    "GET /api/routes": {"view", "ingest"},
    "GET /api/kills": {"view", "ingest"},
    "POST /api/cases/x/approve": {"approve"},
    "POST /api/cases/x/reject": {"approve"},
}
"""Any other route reads with `view` and writes with `operate`."""


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Every route of the application itself, so that a new one cannot be forgotten."""
    with closing(Backend(load_settings(data_dir=tmp_path_factory.mktemp("routes")))) as backend:
        found = {
            f"{method} {re.sub('{.*?}', 'x', route.path)}"
            for route in iter_route_contexts(create_app(backend).routes)
            for method in (route.methods or set()) - {"HEAD"}
        }
    assert found > {*HOLD_NO_DATA, *OTHER_THAN_USUAL, "GET /", "GET /metrics"}
    return sorted(found - HOLD_NO_DATA)


def cookie(console, token):
    return {"Cookie": f"sickbay-{console.address.rpartition(':')[2]}={token}"}


def test_every_route_with_data_refuses_a_missing_or_wrong_token(console, routes):
    wrong = [
        {},
        HTML,
        bearer("sickbay_wrong"),
        {"Authorization": "Bearer"},
        {"Authorization": f"Basic {console.token(*RIGHTS)}"},
        cookie(console, "sickbay_wrong") | {"Origin": console.address},
    ]
    answers = {
        (route, number): console.nobody.request(*route.split(), headers=headers).status_code
        for route in routes
        for number, headers in enumerate(wrong)
    }
    assert answers == dict.fromkeys(answers, 401)


@pytest.mark.parametrize("right", sorted(RIGHTS))
def test_each_right_opens_its_own_routes_and_no_other(console, routes, right):
    headers = bearer(console.token(right))
    for route in routes:
        usual = {"view"} if route.startswith("GET") else {"operate"}
        status = console.nobody.request(*route.split(), headers=headers).status_code
        assert status < 500, route
        assert (status != 403) == (right in OTHER_THAN_USUAL.get(route, usual)), route


@pytest.mark.parametrize("path", [f"{STATIC}/%2e%2e/app.py", "/schemas/..%2fapi/routes"])
def test_an_open_folder_leads_nowhere_else(console, path):
    assert console.nobody.get(path).status_code == 404


def test_a_removed_persons_token_stops_working_at_once(console):
    headers = bearer(console.people.add("leaver", ["view"]))
    assert console.nobody.get("/api/routes", headers=headers).status_code == 200
    console.people.remove("leaver")
    assert console.nobody.get("/api/routes", headers=headers).status_code == 401


def test_it_listens_on_loopback_only(console):
    listening = [
        connection.laddr.ip
        for part in psutil.Process(console.process.pid).children()
        for connection in part.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site", "Origin": "http://other.test"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Origin": "null"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({}, 403),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://behind-a-proxy.test"}, 202),
    ],
)
def test_the_cookie_acts_only_from_the_consoles_own_pages(console, headers, status):
    signed_in = cookie(console, console.token("ingest")) | headers
    assert console.nobody.post("/api/scores", json=[], headers=signed_in).status_code == status


@pytest.mark.parametrize(
    ("host", "status"),
    [("rebound.test", 403), ("sickbay.test", 200), ("localhost:80", 200), ("[::1]:80", 200)],
)
def test_it_answers_only_to_its_own_names(console, host, status):
    assert console.admin.get("/api/routes", headers={"Host": host}).status_code == status


def test_no_token_is_stored_or_logged(console):
    token = console.link.partition("=")[2].encode()
    console.score("tokens", "a", [1])
    console.route("tokens", "a")
    console.post("/api/overrides", {"group": "tokens", "agent": "a", "action": "pin"})
    files = [path for path in console.data_dir.iterdir() if path.is_file()]
    assert len(files) > 2
    assert not [path for path in files if token in path.read_bytes()]
