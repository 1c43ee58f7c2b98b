"""The web application: the gate, then the API, the OTLP receiver and the pages."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ..streams.errors import SickbayError
from .api import agents, brakes, inbox, records, service
from .assets import FOLDER, STATIC
from .backend import Backend
from .gate import Gate
from .otlp import receiver
from .pages import agent, figures, fleet, replay, runs, session, waiting
from .refusals import Refusal, refusal


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="sickbay",
        summary="Post agents' scores, read their routes, and work the brakes.",
        version=version("sickbay"),
        # FastAPI's pages for these load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Refusal}, 503: {"model": Refusal}},
    )
    app.state.backend = backend
    app.add_middleware(Gate, backend.settings.console, backend.desk.people)
    for kind in (HTTPException, RequestValidationError, SickbayError):
        app.add_exception_handler(kind, refusal)
    for module in (agents, inbox, brakes, records, receiver, service):
        app.include_router(module.router)
    for module in (fleet, agent, runs, waiting, figures, replay, session):
        app.include_router(module.router, include_in_schema=False)
    app.mount(STATIC, StaticFiles(directory=FOLDER))
    return app
