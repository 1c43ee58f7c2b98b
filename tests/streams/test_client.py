import signal
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support.logs import logged, run_script, until

from sickbay.streams import client as client_module
from sickbay.streams import outbox
from sickbay.streams.client import Client
from sickbay.streams.errors import BadInput, LogUnavailable
from sickbay.streams.events.base import Alert
from sickbay.streams.events.health import Review, Route, SettingsApplied
from sickbay.streams.log.sqlite import SqliteLog
from sickbay.streams.routes import RoutingTable
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import ALERTS, REVIEWS, ROUTING, Message


def review(agent="a", score=1.0):
    return Review(group="g", agent=agent, score=score)


def assert_numbered_in_order(events):
    numbers = defaultdict(list)
    for event in events:
        numbers[event.client].append(event.seq)
    assert all(own == list(range(len(own))) for own in numbers.values())


class Broker:
    """Stands in for Kafka behind the spool, and can be switched off."""

    def __init__(self):
        self.settings = load_settings(data_dir="broker")
        self.up = True

    def connect(self, _settings):
        broker = self

        class Remote(SqliteLog):
            def append(self, messages):
                broker.check()
                if any(b"unwanted" in message.value for message in messages):
                    raise BadInput("the broker refuses it")
                super().append(messages)

        self.check()
        return Remote(self.settings)

    def check(self):
        if not self.up:
            raise LogUnavailable("the broker is down; start it")


@pytest.fixture
def broker(monkeypatch):
    broker = Broker()
    monkeypatch.setattr(client_module, "open_log", broker.connect)
    monkeypatch.setenv("SICKBAY_URL", "kafka://127.0.0.1:9")
    return broker


def test_an_unused_client_touches_nothing():
    Client(load_settings()).close()
    assert list(Path().iterdir()) == []


def test_events_from_many_threads_are_numbered_in_the_order_of_the_log():
    with Client(load_settings()) as client, ThreadPoolExecutor(4) as pool:

        def work(thread):
            for number in range(200):
                (client.send if number % 10 else client.record)(review(thread, number / 200))

        list(pool.map(work, "abcd"))
        client.flush()
        events = logged(REVIEWS)
    assert_numbered_in_order(events)
    assert [e.score for e in events if e.agent == "c"] == [n / 200 for n in range(200)]


def test_forked_workers_deliver_their_scores_under_ids_of_their_own(backend):
    """As under `gunicorn --preload`, where another client lost them all and hung in `flush`."""
    run_script("""
        import multiprocessing, time
        from sickbay.streams.topics import REVIEWS
        seen = []
        client.follow(REVIEWS, seen.extend)
        client.send(review("queued at the fork"))
        if os.fork() == 0:
            client.send(review("flushed"))
            client.flush(60)
            while not any(item.event.agent == "flushed" for item in seen):
                time.sleep(0.01)
            client.send(review("at exit"))
            sys.exit()
        assert os.wait()[1] == 0
        forking = multiprocessing.get_context("fork")
        child = forking.Process(target=client.send, args=[review("pool")])
        child.start()
        child.join()
        client.send(review("parent"))
        client.flush(60)
    """)
    events = list(dict.fromkeys(logged(REVIEWS)))
    assert Counter(event.agent for event in events) == Counter(
        ["queued at the fork", "flushed", "at exit", "pool", "parent"]
    )
    assert len({event.client for event in events}) == 3
    assert_numbered_in_order(events)


def test_a_script_that_sends_and_exits_at_once_loses_nothing(backend):
    done = run_script(
        "import sickbay.streams.client as c; c.EXIT_SECONDS = 60; client.send(review())"
    )
    assert (len(logged(REVIEWS)), done.stderr) == (1, "")


def test_a_recorded_event_survives_sigkill_and_the_next_process_sends_it(backend):
    run_script(
        """
        client.send(review("before"))
        assert client.record(review("recorded"))
        os.kill(os.getpid(), signal.SIGKILL)
        """,
        -signal.SIGKILL,
    )
    with Client(load_settings()) as client:
        client.send(review("next"))
        client.flush(60)
    assert [e.agent for e in dict.fromkeys(logged(REVIEWS))] == ["before", "recorded", "next"]


def test_an_event_sent_after_closing_is_still_stored():
    with Client(load_settings()) as client:
        client.send(review())
    client.send(review())
    assert [event.seq for event in logged(REVIEWS)] == [0, 1]


def test_an_unsendable_event_raises_an_alert_and_blocks_nothing():
    with Client(load_settings()) as client:
        client.send(review("first"))
        client.send(Alert(group="g", kind="huge", message="x" * 2_000_000))
        client.send(
            Alert(group="g", kind="broken", message="").model_copy(update={"message": "\ud800"})
        )
        client.send(review("last"))
    assert [event.agent for event in logged(REVIEWS)] == ["first", "last"]
    assert [alert.kind for alert in logged(ALERTS)] == ["events_lost"] * 2


def test_a_record_that_the_broker_refuses_blocks_nothing(broker):
    with Client(load_settings()) as client:
        for agent in ("a", "b", "unwanted", "c"):
            client.send(review(agent))
        client.flush()
    assert [event.agent for event in logged(REVIEWS, broker.settings)] == ["a", "b", "c"]
    assert "the broker refuses it" in logged(ALERTS, broker.settings)[0].message


def test_with_the_broker_down_from_the_start_one_line_is_logged_and_events_wait(broker, caplog):
    broker.up = False
    with Client(load_settings()) as client:
        routes = RoutingTable(client)
        assert all(client.record(review()) for _ in range(20))
        until(lambda: caplog.messages)
        with pytest.raises(LogUnavailable, match="the broker is down"):
            client.flush(0.2)
        assert routes.get("g", "a") is None
        assert len(caplog.messages) == 1
        broker.up = True
        client.flush(60)
        assert routes.caught_up.wait(60)
    assert [event.seq for event in logged(REVIEWS, broker.settings)] == list(range(20))


def test_events_wait_for_their_own_destination(broker):
    broker.up = False
    with Client(load_settings(kafka={"prefix": "staging"})) as client:
        client.send(review("staging"))
        until(lambda: client._outage.error)
    broker.up = True
    with Client(load_settings()) as client:
        client.send(review("production"))
        client.flush()
    assert [event.agent for event in logged(REVIEWS, broker.settings)] == ["production"]


def test_without_a_usable_disk_events_go_straight_to_the_broker(broker):
    Path("a-file").touch()
    with Client(load_settings(data_dir="a-file")) as client:
        client.send(review())
        client.flush()
    assert len(logged(REVIEWS, broker.settings)) == 1


def test_a_full_disk_stops_no_caller_and_what_memory_could_not_hold_is_reported():
    done = run_script("""
        import resource
        from sickbay.streams import outbox
        outbox.MAX_WAITING_BYTES = 100 * 1500
        client.record(review())
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        room = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, room[1]))
        assert not client.record(review())
        for _ in range(1000):
            client.send(review())
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
        try:
            client.flush(60)
        except Exception as error:
            print(error)
        client.flush(60)
    """)
    events = logged(REVIEWS)
    assert_numbered_in_order(events)
    assert f"dropped {1002 - len(events)} of its events" in logged(ALERTS)[0].message
    assert 100 < len(events) < 110
    assert done.stdout.startswith("events were dropped")
    assert "check its disk" in done.stderr


def test_a_caller_that_outruns_the_writer_loses_nothing(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING_BYTES", 10_000)
    with Client(load_settings()) as client:
        for _ in range(500):
            client.send(review())
    assert len(logged(REVIEWS)) == 500


def route(revision, state):
    numbers = dict.fromkeys(["evidence", "limit", "baseline", "level", "threshold"], 0)
    words = dict.fromkeys(["cause", "reason", "detector"], "test")
    return Route(
        group="g", agent="a", state=state, previous="NORMAL", revision=revision, epoch=0,
        source_offset=0, settled=True, **numbers, **words,
    )  # fmt: skip


def test_stale_and_malformed_routes_are_ignored():
    settings = load_settings()
    with closing(SqliteLog(settings)) as log, Client(settings) as client:
        routes, changes = RoutingTable(client), []
        routes.on_change(lambda _: 1 / 0)
        routes.on_change(changes.append)
        sent = [route(2, "ISOLATED"), route(1, "WATCH"), route(2, "NORMAL")]
        log.append([Message(ROUTING, b"k", b"{"), *map(ROUTING.message, sent)])
        routes.sync("g", 60)
        assert changes == routes.all() == [routes.get("g", "a")] == sent[:1]


def test_after_sync_the_scores_sent_so_far_have_moved_the_route():
    settings = load_settings(health={"detector": "window"})
    with Client(settings) as client:
        routes = RoutingTable(client)
        window = SettingsApplied(group="g", by="dana", settings=settings.group_health("g"))
        client.send(Keyring(settings).sign(window))
        for _ in range(10):
            client.send(review(score=0))
        routes.sync("g", 60)
        assert routes.get("g", "a").state == "ISOLATED"


def test_sync_without_a_monitor_says_what_is_missing(broker):
    with Client(load_settings()) as client:
        client.send(review())
        client.flush()
        with pytest.raises(LogUnavailable, match=r"sickbay up|did not answer"):
            RoutingTable(client).sync("g", 0.3)
