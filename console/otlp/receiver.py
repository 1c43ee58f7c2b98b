"""The OTLP/HTTP endpoints."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from ...streams.errors import BadInput
from ...streams.events.base import Alert, Event
from ...streams.health.announce import event_id
from ..access import Bay, Sender
from ..backend import Backend
from ..bodies import JSON, PROTOBUF, media_type
from .exports import Export
from .scoring import review_of

router = APIRouter(prefix="/v1", tags=["OTLP"])

MessageT = TypeVar("MessageT", bound=Message)

_MOST_ALERTS = 10
_DOCUMENTED: dict[str, Any] = {"requestBody": {"content": {PROTOBUF: {}, JSON: {}}}}


class Wire:
    """A request's body. It is answered in its own encoding."""

    def __init__(self, body: bytes, *, is_json: bool) -> None:
        self._body = body
        self.is_json = is_json

    def read(self, message: MessageT) -> MessageT:
        try:
            if not self.is_json:
                message.ParseFromString(self._body)
            elif self._body.lstrip().startswith(b"{"):
                json_format.Parse(self._body, message, ignore_unknown_fields=True)
            else:
                raise DecodeError("it is not an object")
        except (DecodeError, json_format.ParseError) as error:
            raise HTTPException(400, f"not an OTLP export request: {error!s:.200}") from None
        return message

    def answer(self, message: Message | None = None) -> Response:
        if self.is_json:
            return Response(
                json_format.MessageToJson(message) if message else "{}", 200, None, JSON
            )
        return Response(message.SerializeToString() if message else b"", media_type=PROTOBUF)


async def _wire(request: Request) -> Wire:
    return Wire(await request.body(), is_json=media_type(request) == JSON)


Received = Annotated[Wire, Depends(_wire)]


@router.post("/traces", openapi_extra=_DOCUMENTED)
def export_traces(wire: Received, bay: Bay, _: Sender) -> Response:
    """Takes evaluations from span events, and from the spans learns whose they are."""
    export = Export(from_json=wire.is_json)
    export.add_spans(wire.read(traces.ExportTraceServiceRequest()))
    response = traces.ExportTraceServiceResponse()
    if warning := _ingest(export, bay):
        response.partial_success.error_message = warning
    return wire.answer(response)


@router.post("/logs", openapi_extra=_DOCUMENTED)
def export_logs(wire: Received, bay: Bay, _: Sender) -> Response:
    """Takes evaluations from log records, and ignores all other records."""
    export = Export(from_json=wire.is_json)
    export.add_logs(wire.read(logs.ExportLogsServiceRequest()))
    response = logs.ExportLogsServiceResponse()
    if warning := _ingest(export, bay):
        response.partial_success.error_message = warning
    return wire.answer(response)


@router.post("/metrics", openapi_extra=_DOCUMENTED)
def export_metrics(wire: Received, _: Sender) -> Response:
    """Ignores them, so that an SDK with one endpoint for everything logs no errors."""
    return wire.answer()


def _ingest(export: Export, bay: Backend) -> str:
    """Publishes the scores. Few exporters show a warning, so what is unusable raises an alert."""
    events: list[Event] = []
    problems: dict[tuple[str, str | None], str] = {}
    with bay.lineage.tracing(export) as traced:
        for evaluation, origin in traced:
            try:
                review = review_of(evaluation, origin, bay.health(origin.group))
                # One that is off its scale goes on, for the monitor to keep as a dead letter.
                events.append(review)
                problem = bay.off_scale(review)
            except BadInput as error:
                problem = str(error)
            if problem and len(problems) < _MOST_ALERTS:
                problems[origin.group, evaluation.name] = problem
        bay.publish([*events, *(_alert(*about, text) for about, text in problems.items())])
    return "; ".join(problems.values())


def _alert(group: str, signal: str | None, problem: str) -> Alert:
    once_a_day = event_id("evaluation", group, signal, datetime.now(UTC).date())
    message = f"Evaluations from OpenTelemetry are not being counted: {problem}."
    return Alert(id=once_a_day, group=group, kind="unusable_evaluation", message=message)
