import re
from pathlib import Path

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.console import bearer, running_console
from support.logs import until

from sickbay.agents import RunStopped, Suspended
from sickbay.streams.topics import OUTPUTS, REVIEWS, ROUTING

HEALTHY, DEGRADED = [1, 0.9, 0.95] * 20, [0.1] * 30


def test_posted_scores_isolate_an_agent_and_probes_restore_it(console, group):
    console.score(group, "a", HEALTHY + DEGRADED)
    assert "a is isolated" in console.route(group, "a", "ISOLATED")["reason"]
    console.score(group, "a", [1] * 20, mode="probe")
    assert console.route(group, "a")["epoch"] == 2
    kinds = [alert["kind"] for alert in console.get("/api/alerts", group=group)]
    assert kinds == ["restored", "isolated"]


def test_a_retried_score_counts_once(console, group):
    console.score(group, "a", HEALTHY)
    for _ in range(30):
        console.post("/api/scores", {"group": group, "agent": "a", "score": 0, "id": "once"})
    console.score(group, "last", [1])
    console.route(group, "last")
    assert console.get("/api/routes", group=group, agent="a")[0]["epoch"] == 0


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"score": 90}, "90 is off the scale of 'score', 0 to 1"),
        ({"score": 9.2e124}, "off the scale"),
        ({"score": 0, "signal": "stars"}, "off the scale of 'stars', 1 to 5"),
        ({"scroe": 1}, "scroe"),
        ({}, "no score"),
        ({"score": 1, "time": "0001-01-01T00:00:00Z"}, "body.1.time"),
        ({"score": 1, "agent": ""}, "agent"),
    ],
)
def test_one_bad_score_refuses_the_whole_list(console, bay, fields, cause):
    about = {"group": bay.group, "agent": "a"}
    answer = console.admin.post("/api/scores", json=[about | {"score": 1}, about | fields])
    assert answer.status_code == 422
    assert answer.json()["message"].startswith("body.1")
    assert cause in answer.json()["message"]
    assert not bay.reviews(group=bay.group)


def test_an_override_is_in_the_name_of_the_tokens_owner(console, group):
    console.score(group, "a", [1])
    console.route(group, "a")
    order = {"group": group, "agent": "a", "action": "isolate", "note": "a bad deploy"}
    route = console.post("/api/overrides", order)
    assert route["state"] == "ISOLATED"
    assert re.search("admin isolated it.*a bad deploy", route["reason"])
    assert console.admin.post("/api/overrides", json=order | {"by": "other"}).status_code == 422
    assert "no agent 'b'" in console.admin.post("/api/overrides", json=order | {"agent": "b"}).text


def test_settings_take_effect_with_no_restart(console, group):
    console.score(group, "a", [1])
    console.route(group, "a")
    changes = {"detector": "window", "window": 1, "isolate_at": 1}
    console.post("/api/settings", {"group": group, "changes": changes})
    console.score(group, "a", [0.8])
    assert console.route(group, "a", "ISOLATED")["detector"] == "window"


def test_a_kill_stops_steps_until_it_is_lifted(console, bay):
    answer = bay.role("answer")(lambda: "fine")

    def stopped():
        try:
            return not answer()
        except RunStopped as stop:
            return stop.reason == "killed"

    kill = console.post("/api/kills", {"scope": "everything", "group": bay.group})["kill"]
    until(stopped)
    assert kill in console.get("/api/kills")
    console.post(f"/api/kills/{kill['id']}/lift")
    until(lambda: not stopped())


def test_a_rejection_reaches_the_trail_and_the_figures(console, bay):
    @bay.tool(impact="high")
    def refund(order, api_key):
        raise AssertionError("it was rejected")

    with pytest.raises(Suspended) as waiting, bay.run(bay.group):
        bay.workflow(lambda: refund("o-1", "a secret"))()
    url = f"/api/cases/{waiting.value.case_id}"
    until(lambda: console.admin.get(url).is_success)
    assert console.get(url)["arguments"]["order"] == "o-1"
    assert console.get(url, exact=True)["arguments"]["api_key"] == "a secret"
    assert "a secret" in console.page("/inbox", "Reveal it")
    viewer = bearer(console.token("view"))
    for path in (url, f"{url}?exact=true", "/inbox"):
        assert "a secret" not in console.nobody.get(path, headers=viewer).text

    assert console.post(f"{url}/reject", {"note": "not ours"})["case"]["state"] == "denied"
    assert console.admin.post(f"{url}/approve").status_code == 422
    [rejections] = until(lambda: console.get("/api/figures", group=bay.group)["rejections"])
    assert (rejections["tool"], rejections["rate"]) == ("refund", 1)
    until(lambda: "not ours" in str(console.get(f"/api/runs/{bay.group}")))


def test_metrics_hold_states_and_consumer_lag(console, group):
    console.score(group, "a", HEALTHY + DEGRADED)
    console.route(group, "a", "ISOLATED")
    families = text_string_to_metric_families(console.admin.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["sickbay_agents", group, "ISOLATED"] == 1
    assert values["sickbay_agent_serving", "a", group] == 0
    assert values["sickbay_records_total", "reviews"] >= 90
    assert ("sickbay_consumer_lag", "materialiser") in values


def test_real_events_fit_their_published_schemas(console, bay):
    bay.role("answer")(lambda: "fine")()
    console.route(bay.group, "answer")
    listed = console.nobody.get("/schemas/").json()
    for topic in (OUTPUTS, REVIEWS, ROUTING):
        events = bay.events(topic, group=bay.group)
        assert events
        for event in events:
            path = f"/schemas/{event.type}.json"
            assert path in listed[topic.name]
            data = event.model_dump(mode="json", exclude_none=True)
            jsonschema.validate(data, console.nobody.get(path).json())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"type": "review"}, console.get("/schemas/review.json"))


def test_the_docs_list_every_path_of_the_openapi_document(console):
    docs = (Path(__file__).parents[2] / "docs/http.md").read_text()
    paths = console.nobody.get("/openapi.json").json()["paths"]
    assert "/api/scores" in paths
    for path, methods in paths.items():
        for method in methods:
            assert f"`{method.upper()} {path}`" in docs


def test_on_kafka_scores_overrides_and_a_trail_go_through(kafka, tmp_path, new_bay):
    with running_console(tmp_path) as console:
        console.score("posted", "a", HEALTHY + DEGRADED)
        console.route("posted", "a", "ISOLATED")
        order = {"group": "posted", "agent": "a", "action": "restore"}
        operator = bearer(console.token("operate"))
        restored = console.nobody.post("/api/overrides", json=order, headers=operator)
        assert restored.json()["state"] == "NORMAL"
        bay = new_bay()
        with bay.run("ticket"):
            bay.role("answer")(lambda: "the whole reply")()
        console.page("/runs/ticket?whole=1", "the whole reply")
        assert 'sickbay_consumer_lag{consumer="health"}' in console.admin.get("/metrics").text
