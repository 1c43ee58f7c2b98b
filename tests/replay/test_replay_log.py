from contextlib import closing

import pytest
from support.histories import WINDOW, LiveGroup, minute, noisy_rows, score_file, sickbay

from sickbay.replay.lab import chunks
from sickbay.replay.lab.history import Selection
from sickbay.replay.lab.replay import replay
from sickbay.streams.errors import BadInput
from sickbay.streams.events.health import Override, Review
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import message

# Isolated on task 6, and restored by the probes of tasks 12, 15 and 18.
EPISODE = (1, 1, 0, 0, 0, 0, 0, 0, 0, *[1] * 11)


def decided(relation):
    return relation.select('agent, task, state, "offset"').fetchall()


@pytest.mark.parametrize("chunk_rows", [7, 1000])
def test_replaying_a_log_gives_exactly_its_decisions(monkeypatch, chunk_rows):
    live = LiveGroup()
    live.serve(*EPISODE)
    repeated = live.review(0, id="once")
    stale, off_scale = live.review(0, epoch=0), live.review(7)
    forged = Override(group="g", by="eve", agent="a", action="isolate", id="real")
    live.write(*[repeated] * 4, *[stale] * 4, off_scale, forged)
    live.apply(detector="window", window=2, isolate_at=2)
    live.serve(0, 0)
    restore = live.sign(Override(group="g", by="ada", agent="a", action="restore", id="real"))
    live.write(restore)
    live.serve(0, 0)
    live.write(restore)
    live.override("isolate", agent="unheard-of")

    monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk_rows)
    result = replay()
    real = [(d.agent, d.task, d.state, d.source_offset) for d in live.decisions()]
    assert [state for *_, state, _ in real].count("ISOLATED") == 4
    assert decided(result.decisions) == decided(result.real_decisions) == real
    assert result.grade == result.real_grade
    assert result.differences.fetchall() == []
    reasons = [d.reason for d in live.decisions() if d.state == "ISOLATED"]
    assert (
        result.decisions.filter("state = 'ISOLATED'").to_arrow_table()["reason"].to_pylist()
        == reasons
    )


def test_a_change_that_changes_nothing_gives_the_real_decisions_too():
    live = LiveGroup()
    live.serve(*EPISODE)
    live.write(*[live.review(0, epoch=1)] * 4)
    result = replay(changes={"window": 10})
    assert decided(result.decisions) == decided(result.real_decisions) != []


def test_under_other_settings_scores_count_whatever_their_epoch():
    LiveGroup().serve(0, *[1] * 9)
    result = replay(changes={"window": 1, "isolate_at": 1})
    assert result.decisions.select("task, state").fetchall() == [
        ("t1", "ISOLATED"),
        ("t4", "PROBING"),
        ("t10", "NORMAL"),
    ]
    assert (result.grade.isolations, result.real_grade.isolations) == (1, 0)
    assert result.support == 1


def test_steps_that_an_agent_really_sat_out_are_reported_as_unsupported():
    LiveGroup().serve(*EPISODE)
    result = replay(changes={"isolate_at": 9}, selection=Selection(agent="a"))
    # Out for the 12 tasks from 7 to 18, of which 4 were probes.
    assert (result.totals.scores, result.totals.unobserved, result.support) == (12, 8, 0.6)
    assert "For 8 steps there is no score" in sickbay("replay", "--set", "isolate_at=9")


def test_changes_need_only_suit_the_settings_that_met_a_score():
    live = LiveGroup(window=10)
    live.apply(detector="window", window=20)
    live.serve(1)
    assert replay(changes={"isolate_at": 15}).totals.scores == 1


def test_a_timeline_sets_the_replay_beside_what_really_happened():
    LiveGroup().serve(*EPISODE)
    [timeline] = replay(changes={"isolate_at": 3}, timelines=1).timelines
    first_out = {
        lane: next(place for place, state in steps if state == "ISOLATED")
        for lane, steps in timeline.states.items()
    }
    assert first_out == {"Replayed": minute(5).timestamp(), "Real": minute(6).timestamp()}
    assert {lane: len(marks) for lane, marks in timeline.marks.items()} == {
        "Standby": 12,
        "Probe": 4,
    }
    assert [score for _, score in timeline.scores] == [1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1]


def test_imported_history_is_replayed_as_its_file_is():
    rows = [(*row, minute(row[2]).isoformat()) for row in noisy_rows(seed=5)]
    path = score_file("group,agent,task,score,time", rows)
    sickbay("import", path)
    columns = '"group", agent, task, state, time'
    expected = replay(path, WINDOW).decisions.select(columns).fetchall()
    assert replay(None, WINDOW).decisions.select(columns).fetchall() == expected != []


def test_an_empty_log_is_said_to_be_empty():
    open_log(load_settings()).close()
    with pytest.raises(BadInput, match="the log has no scores"):
        replay()


def test_a_kafka_topic_is_replayed_by_its_address(kafka, monkeypatch):
    settings, rows = load_settings(), noisy_rows(seed=6)
    with closing(open_log(settings)) as log:
        log.append([message(Review(group=g, agent=a, task=str(t), score=s)) for g, a, t, s in rows])
    monkeypatch.delenv("SICKBAY_URL")
    monkeypatch.delenv("SICKBAY_KAFKA__PREFIX")
    topic = replay(f"{settings.url}/{settings.kafka.prefix}.reviews", WINDOW)
    file = replay(score_file("group,agent,task,score", rows), WINDOW)
    found, expected = (r.decisions.select('"group", agent, task, state') for r in (topic, file))
    assert sorted(found.fetchall()) == sorted(expected.fetchall()) != []
