import json
from datetime import timedelta

import pytest
from support.histories import WINDOW, LiveGroup, minute, score_file, sickbay

from sickbay.replay import Fault, replay
from sickbay.replay.lab.incidents import read_incidents
from sickbay.replay.lab.metrics import Grade
from sickbay.streams.errors import BadInput

# One low score isolates an agent, and the next good one restores it.
HAIR_TRIGGER = WINDOW | {"window": 1, "isolate_at": 1, "probe_every": 1, "restore_after": 1}


def graded(low_tasks, *faults, tasks=100):
    rows = [("a", task, int(task not in low_tasks)) for task in range(1, tasks + 1)]
    return replay(score_file("agent,task,score", rows), HAIR_TRIGGER, incidents=faults)


def test_an_episode_with_a_false_alarm_an_early_restore_and_a_late_one():
    low = {10, *range(40, 50), *range(60, 85)}
    assert graded(low, Fault(31, 80, agent="a")).grade == Grade(
        isolations=3,
        out_of_service=1 + 10 + 25,
        share_out_of_service=0.36,
        false_isolations=1,
        false_per_1000=1000 / 50,
        incidents=1,
        caught=1,
        delay=9,
        share_isolated=(10 + 20) / 40,
        early_restores=1,
        restore_delay=4,
    )


def test_a_missed_incident_counts_as_a_delay_of_its_whole_length():
    grade = graded({12}, Fault(11, 20), Fault(51, 80)).grade
    assert (grade.caught, grade.incidents, grade.delay) == (1, 2, (1 + 30) / 2)


def test_isolating_another_agent_does_not_catch_an_incident():
    rows = [(agent, task, int(agent == "a")) for task in range(1, 6) for agent in "ab"]
    path = score_file("agent,task,score", rows)
    grade = replay(path, HAIR_TRIGGER, incidents=[Fault(1, 5, agent="a")]).grade
    assert (grade.caught, grade.false_isolations) == (0, 1)


def test_an_incident_that_no_score_reaches_is_not_called_missed():
    result = graded({12}, Fault(11, 20), Fault(500, 600), Fault(11, 20, agent="absent"))
    assert (result.grade.caught, result.grade.incidents) == (1, 1)
    assert result.incidents.select("has_scores").fetchall() == [(True,), (False,), (False,)]


def test_with_no_incidents_no_alarm_is_called_false():
    grade = graded({12}).grade
    assert (grade.isolations, grade.false_isolations, grade.delay) == (1, None, None)


def test_ticket_numbers_are_not_taken_for_a_count_of_tasks():
    rows = [("a", 90_210, 0), ("a", 17, 0), ("a", 555_001, 1)]
    assert replay(score_file("agent,task,score", rows), HAIR_TRIGGER).grade.out_of_service == 2


def test_an_isolation_by_hand_is_no_alarm_but_is_time_out_of_service():
    live = LiveGroup()
    live.serve(1)
    live.override("isolate")
    live.serve(1, 1, 1)
    grade = replay(incidents=[Fault(1, 4)]).grade
    assert (grade.isolations, grade.caught, grade.out_of_service) == (0, 0, 3)


def test_a_marked_incident_grades_replays_until_it_is_withdrawn():
    LiveGroup().serve(1, 1, 0, 0, 0, 0)
    for end in (4, 6):
        sickbay("incident", "mark", "g", "a", "--since", minute(3), "--until", minute(end))
    [marked] = json.loads(sickbay("incident", "list", "--format", "json"))
    grade = replay().grade
    assert (grade.caught, grade.delay, grade.false_isolations) == (1, 3 * 60, 0)
    sickbay("incident", "withdraw", marked["id"])
    assert replay().grade.incidents is None


def test_an_incidents_file_is_read_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "incidents.csv"
    lines = [
        "Outages",
        "",
        "AGENT;Start;End",
        "ä;2 Mar 2026 00:05;02.03.2026 00:09",
        "b;2026-03-02;",
    ]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    assert read_incidents(path, "day-first") == [
        Fault(minute(5), minute(9), agent="ä"),
        Fault(minute(0), minute(0) + timedelta(days=1), agent="b"),
    ]


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("agent,when", ("a", 1), "no column 'start'"),
        ("agent,first,last", ("a", 9, 3), "row 2, column 'last'.* is before"),
        ("agent,start,end", ("a", None, minute(1)), "a blank cannot start"),
        ("agent,start,end", ("a", minute(0), minute(1)), "the scores have no times"),
    ],
)
def test_unusable_incidents_are_refused_with_the_cause(header, row, message):
    scores, incidents = score_file("agent,score", [("a", 1)]), score_file(header, [row], "i.csv")
    with pytest.raises(BadInput, match=message):
        replay(scores, incidents=incidents)
