"""The little that sickbay keeps of an OTLP export request, which is no prompt and no reply."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

EVENT = "gen_ai.evaluation.result"

Attributes = dict[str, Any]


class Origin(NamedTuple):
    """What a span or an event says of who did the work."""

    group: str
    agent: str | None
    version: str | None
    session: str | None


class Link(NamedTuple):
    """A span, which leads to its parent; or a response's id, which leads to its span."""

    key: str
    parent: str | None
    origin: Origin


class Evaluation(NamedTuple):
    id: str
    """The same when the exporter sends it again."""
    origin: Origin
    leads: list[str]
    """The keys of the links by which its agent may be found, the surest first."""
    trace: str | None
    nanoseconds: int
    name: str | None
    value: Any
    label: str | None
    error: str | None


class Export:
    def __init__(self, *, from_json: bool) -> None:
        self.links: list[Link] = []
        self.evaluations: list[Evaluation] = []
        self._from_json = from_json
        self._seen = Counter[str]()

    def add_spans(self, request: ExportTraceServiceRequest) -> None:
        for batch in request.resource_spans:
            resource = _attributes(batch.resource.attributes)
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                own, trace = _attributes(span.attributes), self._hex(span.trace_id)
                key, parent = (self._key(trace, id) for id in (span.span_id, span.parent_span_id))
                # Some libraries can only send an event as a span of no length.
                if span.name == EVENT:
                    self._add(resource, own, trace, parent, span.start_time_unix_nano)
                elif key:
                    origin = _origin(resource, own)
                    self.links.append(Link(key, parent, origin))
                    if response := _response_key(own):
                        self.links.append(Link(response, key, origin))
                for event in span.events:
                    if event.name == EVENT:
                        said = _attributes(event.attributes)
                        self._add(resource, said, trace, key, event.time_unix_nano)

    def add_logs(self, request: ExportLogsServiceRequest) -> None:
        for batch in request.resource_logs:
            resource = _attributes(batch.resource.attributes)
            for record in (record for scope in batch.scope_logs for record in scope.log_records):
                own, trace = _attributes(record.attributes), self._hex(record.trace_id)
                if (record.event_name or own.get("event.name")) == EVENT:
                    time = record.time_unix_nano or record.observed_time_unix_nano
                    self._add(resource, own, trace, self._key(trace, record.span_id), time)

    def _add(
        self, resource: Attributes, own: Attributes, trace: str | None, span: str | None, time: int
    ) -> None:
        value = own.get("gen_ai.evaluation.score.value")
        facts = (
            _origin(resource, own),
            [lead for lead in (span, _response_key(own)) if lead],
            trace,
            time,
            _text(own, "gen_ai.evaluation.name"),
            value
            if isinstance(value, int | float)
            else _text(own, "gen_ai.evaluation.score.value"),
            _text(own, "gen_ai.evaluation.score.label"),
            _text(own, "error.type"),
        )
        # A coarse clock can give two evaluations the same facts.
        self._seen[spelled := repr(facts)] += 1
        digest = hashlib.blake2b(f"{spelled}{self._seen[spelled]}".encode(), digest_size=16)
        self.evaluations.append(Evaluation(digest.hexdigest(), *facts))

    def _key(self, trace: str | None, span_id: bytes) -> str | None:
        span = self._hex(span_id)
        return f"{trace}/{span}" if trace and span else None

    def _hex(self, id: bytes) -> str | None:
        # OTLP's JSON spells ids in hex, which protobuf's own parser has taken for base64.
        text = base64.b64encode(id).decode().lower() if self._from_json else id.hex()
        return text[:32] if text.strip("0") else None


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    scalars = ("string_value", "double_value", "int_value", "bool_value")
    return {
        pair.key: getattr(pair.value, kind)
        for pair in pairs
        if (kind := pair.value.WhichOneof("value")) in scalars and kind
    }


def _origin(resource: Attributes, own: Attributes) -> Origin:
    return Origin(
        group=_text(own, "sickbay.group")
        or _text(resource, "sickbay.group", "service.name")
        or "default",
        agent=_text(own, "gen_ai.agent.name", "gen_ai.evaluation.target"),
        version=_text(own, "gen_ai.agent.version"),
        session=_text(own, "gen_ai.conversation.id", "session.id"),
    )


def _response_key(attributes: Attributes) -> str | None:
    response = _text(attributes, "gen_ai.response.id")
    return response and f"response/{response}"


def _text(attributes: Attributes, *names: str) -> str | None:
    """The first that is set. One too long for a name stays apart from others by its digest."""
    text = next((str(attributes[n]) for n in names if attributes.get(n, "") != ""), None)
    if text and len(text) > 256:
        return f"{text[:239]}~{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}"
    return text
