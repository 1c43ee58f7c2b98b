from support.logs import logged, until

from sickbay.agents import Supervisor
from sickbay.streams.events.health import Review
from sickbay.streams.topics import REVIEWS


def test_with_the_broker_down_agents_keep_their_routes_and_events_arrive_afterwards(
    kafka, kafka_broker, up, monkeypatch, caplog
):
    monkeypatch.setenv("SICKBAY_URL", kafka_broker.url)
    monkeypatch.setenv("SICKBAY_HEALTH__DETECTOR", "window")
    worker = up("worker")
    with Supervisor("desk", kafka={"timeout": 2}) as bay:

        @bay.role(standby=lambda question: "standby", rules=[lambda reply: bool(reply)])
        def answer(question):
            return "primary"

        for _ in range(4):
            bay.score(agent="answer", value=0)
        until(lambda: (route := bay.routes.get("desk", "answer")) and not route.serving, 200)
        worker.kill()

        runs = []

        def serve():
            with bay.run(f"run-{len(runs)}") as run:
                assert answer("Why?") == "standby"
            runs.append(run.id)

        caplog.clear()
        kafka_broker.stop()
        try:
            until(lambda: serve() or "events wait until it is back" in caplog.text)
            serve()
        finally:
            kafka_broker.start()
        bay.client.flush(120)

    events = dict.fromkeys(logged(REVIEWS))
    assert [e.task for e in events if isinstance(e, Review) and e.standby] == runs
