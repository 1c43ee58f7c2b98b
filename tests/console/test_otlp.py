"""OTLP ingest, from the real OpenTelemetry SDK and its exporters."""

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from support.logs import until

EVENT = "gen_ai.evaluation.result"
DEGRADING = [1, 0.9, 0.95] * 20 + [0.1] * 30


class Telemetry:
    """Set up by the standard variables alone, as in a program that knows nothing of sickbay."""

    def __init__(self):
        self.traces = TracerProvider(resource=Resource.create())
        exporter = OTLPSpanExporter(compression=Compression.Gzip)
        self.traces.add_span_processor(BatchSpanProcessor(exporter))
        self.logs = LoggerProvider(resource=Resource.create())
        self.logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
        self.span = self.traces.get_tracer("test").start_as_current_span

    def agent(self, name):
        return self.span(f"invoke_agent {name}", attributes={"gen_ai.agent.name": name})

    def evaluate(self, attributes):
        self.logs.get_logger("test").emit(event_name=EVENT, attributes=attributes)

    def flush(self):
        self.logs.force_flush()
        self.traces.force_flush()


@pytest.fixture
def otel(console, group, monkeypatch):
    token = console.token("ingest")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", console.address)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{token}")
    monkeypatch.setenv("OTEL_SERVICE_NAME", group)
    telemetry = Telemetry()
    yield telemetry
    telemetry.logs.shutdown()
    telemetry.traces.shutdown()


def result(value, name="relevance"):
    return {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value}


@pytest.mark.parametrize("sent_as", ["span event", "log record"])
def test_the_sdks_exporter_gets_a_degraded_agent_isolated(console, group, otel, sent_as):
    for value in DEGRADING:
        for agent, score in (("worse", value), ("steady", 0.95)):
            with otel.agent(agent), otel.span("chat") as chat:
                if sent_as == "span event":
                    chat.add_event(EVENT, result(score))
                else:
                    otel.evaluate(result(score))
    otel.flush()
    assert console.route(group, "worse", "ISOLATED")["signal"] == "relevance"
    assert console.route(group, "steady")["epoch"] == 0


def test_an_evaluation_waits_for_the_span_that_names_its_agent(otel, bay):
    with otel.agent("outer"), otel.agent("inner"):
        with otel.span("chat"):
            otel.evaluate(result(0.7))
        otel.flush()
        assert not bay.reviews(group=bay.group)
    otel.flush()
    assert [(r.agent, r.score) for r in bay.reviews(group=bay.group)] == [("inner", 0.7)]


def test_a_late_verdict_finds_its_agent_by_the_response_id(otel, bay):
    response = {"gen_ai.response.id": bay.group}
    with otel.agent("a"), otel.span("chat", attributes=response):
        pass
    otel.flush()
    otel.evaluate(result(0.4) | response)
    otel.flush()
    assert [(r.agent, r.score) for r in bay.reviews(group=bay.group)] == [("a", 0.4)]


def test_an_error_abstains_and_a_label_stands_for_a_value(otel, bay):
    about = {"gen_ai.evaluation.target": "a", "gen_ai.evaluation.name": "stars"}
    otel.evaluate(about | {"error.type": "timeout", "gen_ai.evaluation.score.value": 1})
    otel.evaluate(about | {"gen_ai.evaluation.score.label": "pass"})
    otel.flush()
    seen = [(r.score, r.judged) for r in bay.reviews(group=bay.group, agent="a")]
    assert seen == [(None, "abstained"), (5, None)]


@pytest.mark.parametrize(("value", "cause"), [(90, "off the scale"), (float("nan"), "a number")])
def test_an_unusable_value_raises_one_alert_and_is_never_clamped(
    console, group, otel, value, cause
):
    for _ in range(2):
        otel.evaluate(result(value) | {"gen_ai.agent.name": "a"})
        otel.flush()
    console.score(group, "last", [1])
    console.route(group, "last")
    [alert] = until(lambda: console.get("/api/alerts", group=group))
    assert cause in alert["message"]
    assert not console.get("/api/routes", group=group, agent="a")


def test_json_is_taken_too_and_a_resent_export_keeps_its_ids(console, bay):
    def attributes(pairs):
        return [{"key": key, "value": {"stringValue": text}} for key, text in pairs.items()]

    span = {
        "traceId": "5B8EFFF798038103D269B633813FC60C",
        "spanId": "EEE19B7EC3C1B174",
        "attributes": attributes({"gen_ai.agent.name": "a", "gen_ai.prompt": "private words"}),
        "events": [{"name": EVENT, "attributes": attributes(result("0.5"))}],
    }
    resource = {"attributes": attributes({"service.name": bay.group})}
    export = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}
    assert console.post("/v1/traces", export) == console.post("/v1/traces", export) == {}
    first, second = bay.reviews(group=bay.group)
    assert first == second
    assert (first.task, first.score) == (span["traceId"].lower(), 0.5)
    files = [path for path in console.data_dir.iterdir() if path.is_file()]
    assert not [path for path in files if b"private words" in path.read_bytes()]
