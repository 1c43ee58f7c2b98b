"""What the console keeps fresh in the background."""

from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
from support.logs import until
from support.store import write

from sickbay.console import watch
from sickbay.console.backend import Backend
from sickbay.console.recent import RecentHistory
from sickbay.replay.store import Store, segments
from sickbay.replay.store.folder import Folder
from sickbay.streams.columns import schema
from sickbay.streams.embedded import MONITOR
from sickbay.streams.events.health import Review
from sickbay.streams.log import Partition
from sickbay.streams.log.sqlite import SqliteLog
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import REVIEWS


def test_a_monitor_that_decides_nothing_is_trouble_until_one_does(monkeypatch):
    monkeypatch.setattr(watch, "STALL_SECONDS", 0.05)
    monkeypatch.setattr(watch, "PAUSE_SECONDS", 0.05)
    settings = load_settings()
    with closing(SqliteLog(settings)) as hung:
        hung.lease(MONITOR, 300)
        write(Review(group="g", agent="a", score=1))
        with closing(Backend(settings)) as backend:
            assert "no monitor is deciding" in until(lambda: backend.watch.trouble)
            assert backend.watch.lags()["health"] == 1
            hung.release(MONITOR)
            until(lambda: not backend.watch.trouble)


def test_scores_from_a_partition_that_is_far_behind_are_not_missed():
    settings, history = load_settings(), RecentHistory()
    with Store(settings) as store, closing(SqliteLog(settings)) as log:
        write(Review(group="g", agent="punctual", score=1))
        with store.snapshot() as db:
            history.refresh(db)
            folder = Folder.of(settings, log.identity)
            rows = next(db.raw(Review))
        late = rows.to_pylist()[0] | {"agent": "late", "appended": 1000, "offset": 0}
        with folder.lease("write"):
            parts = [(Partition(REVIEWS, 1), pa.Table.from_pylist([late], schema(Review)))]
            folder.publish(segments.append(folder, folder.manifest(), "review", parts))
        with store.snapshot(fresh=False) as db:
            history.refresh(db)

    for agent in ("punctual", "late"):
        [recent] = history.signals(SimpleNamespace(group="g", agent=agent, signal=None))
        assert len(recent.scores) == 1
