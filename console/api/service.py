"""For machines that look after sickbay: health checks, metrics and the events' schemas."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ...streams.topics import TOPICS
from ..access import Bay, Viewer
from ..metrics import Metrics

router = APIRouter(tags=["service"])

_EVENTS = {model.model_fields["type"].default: model for t in TOPICS for model in t.events}


@router.get("/healthz", response_class=PlainTextResponse)
async def is_alive() -> str:
    return "ok"


@router.get("/readyz", response_class=PlainTextResponse)
async def is_ready(bay: Bay) -> str:
    """503 until the routes are read, and while the log or the monitor does not answer."""
    if bay.watch.trouble or not (bay.watch.ready.is_set() and bay.routing.caught_up.is_set()):
        raise HTTPException(503, "not ready; the console's pages say why")
    return "ok"


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(bay: Bay, _: Viewer) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(Metrics(bay)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/schemas/")
def list_schemas() -> dict[str, list[str]]:
    """For each topic, the paths of the JSON Schemas of the events that it carries."""
    return {
        topic.name: [f"/schemas/{name}.json" for name in _EVENTS if _EVENTS[name] in topic.events]
        for topic in TOPICS
        if topic.events
    }


@router.get("/schemas/{event}.json")
def read_schema(event: str) -> dict[str, Any]:
    """The JSON Schema of one type of event, as it is written to its topic."""
    if event not in _EVENTS:
        raise HTTPException(404, "no event has this type; /schemas/ lists them")
    schema = _EVENTS[event].model_json_schema()
    # The models default `type`, but on a topic it is what tells one event from another.
    required = ["type", *schema["required"]]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "required": required,
    }
