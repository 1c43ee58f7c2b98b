import csv
import json
from pathlib import Path

import pyarrow as pa
import pytest
from support.histories import WINDOW, minute, noisy_rows, score_file, sickbay

from sickbay.replay.lab import chunks, engine
from sickbay.replay.lab.history import Selection
from sickbay.replay.lab.incidents import Fault
from sickbay.replay.lab.replay import replay
from sickbay.streams.errors import BadInput, BadSettings

HEADER = "group,agent,task,score"


def states(result):
    return result.decisions.select("task, state").fetchall()


def test_an_isolated_agents_rows_are_read_only_at_the_probe_cadence():
    # The zeros between probes would keep it out for ever if they were read.
    scores = [0, 0, 0, 0, *[0, 0, 1] * 3]
    path = score_file("agent,task,score", [("a", n, s) for n, s in enumerate(scores, 1)])
    sickbay("replay", path, "--detector", "window", "--decisions", "out.csv")
    with Path("out.csv").open() as file:
        rows = [(r["group"], r["agent"], r["task"], r["state"]) for r in csv.DictReader(file)]
    assert rows == [
        ("default", "a", "2", "WATCH"),
        ("default", "a", "4", "ISOLATED"),
        ("default", "a", "7", "PROBING"),
        ("default", "a", "13", "NORMAL"),
    ]


@pytest.mark.parametrize("detector", ["window", "peer"])
def test_cutting_the_end_off_a_file_leaves_the_earlier_decisions_unchanged(detector):
    rows = noisy_rows(seed=1)
    whole = replay(score_file(HEADER, rows), {"detector": detector}).decisions.to_dicts()
    for kept in (400, 653):
        cut = replay(score_file(HEADER, rows[:kept]), {"detector": detector}).decisions.to_dicts()
        # A decision's offset is its score's line, and the header is line 1.
        assert cut == [decision for decision in whole if decision["offset"] <= kept + 1]
        assert 0 < len(cut) < len(whole)


def test_where_chunks_are_cut_changes_nothing(monkeypatch):
    path = score_file("group,agent,score", [(g, a, s) for g, a, _, s in noisy_rows(seed=2)])
    whole = replay(path, WINDOW)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 97)
    pieces = replay(path, WINDOW)
    assert pieces.decisions.fetchall() == whole.decisions.fetchall()
    assert (pieces.grade, pieces.totals) == (whole.grade, whole.totals)


def test_without_tasks_an_agents_nth_score_is_its_nth_task():
    rows = [("b", 1), ("a", 1), ("b", 1), ("b", 1), ("a", 0)]
    result = replay(score_file("agent,score", rows), WINDOW | {"window": 1, "isolate_at": 1})
    assert states(result) == [("2", "ISOLATED")]


def test_an_export_with_the_newest_first_is_replayed_oldest_first():
    rows = [(*row, minute(row[2]).isoformat()) for row in noisy_rows(seed=3, groups=1)]
    forward = replay(score_file(f"{HEADER},time", rows), WINDOW)
    backward = replay(score_file(f"{HEADER},time", rows[::-1]), WINDOW)
    assert sorted(states(backward)) == sorted(states(forward)) != []


def test_a_blank_score_is_an_abstention_and_lowers_the_support():
    result = replay(score_file("agent,score", [("a", 1), *[("a", None)] * 9]), WINDOW)
    assert states(result) == []
    assert result.support == 0.1


def test_a_range_limits_the_report_and_not_the_fold():
    rows = [("a", n, 0, minute(n).isoformat()) for n in range(1, 6)]
    path = score_file("agent,task,score,time", rows)
    for selection in (Selection(since=minute(4)), Selection(tasks=(4, 5))):
        result = replay(path, WINDOW, selection)
        assert states(result) == [("4", "ISOLATED")]
        assert result.totals.scores == 2


def test_one_agent_is_reported_but_still_judged_against_its_peers():
    path, peer = score_file(HEADER, noisy_rows(seed=4)), {"detector": "peer"}
    everyone = replay(path, peer).decisions.to_dicts()
    one = replay(path, peer, Selection("g1", "a")).decisions.to_dicts()
    assert one == [d for d in everyone if (d["group"], d["agent"]) == ("g1", "a")] != []


def test_a_teams_file_gives_its_alarms_a_week_and_the_incidents_caught():
    bad = {*range(1000, 1100), *range(5000, 5010)}
    rows = [("a", int(n not in bad), minute(n).isoformat()) for n in range(0, 10_081, 2)]
    incidents = [("a", minute(990), minute(1100)), ("a", minute(8000), None)]
    printed = sickbay(
        *("replay", score_file("agent,score,time", rows), "--detector", "window"),
        *("--incidents", score_file("Agent,Start,End", incidents, "incidents.csv")),
    )
    words = " ".join(printed.split())
    assert words.startswith("2 alarms; 1 of 2 incidents caught")
    assert "Alarms a week 2 " in words
    assert "False alarms 1 " in words
    assert "caught 16 min" in words
    assert "2026-03-02 16:46:00" in words


def test_agent_names_cannot_run_in_a_spreadsheet_a_page_or_a_terminal():
    name = "=cmd<script>\x1b[2J"
    path = score_file("agent,score", [(name, 0)] * 4)
    options = ("--detector", "window", "--decisions", "out.csv", "--report", "out.html")
    assert "\x1b" not in sickbay("replay", path, *options)
    with Path("out.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row if "cmd" in cell]
    assert cells
    assert all(cell.startswith("'") for cell in cells)
    assert "=cmd&lt;script&gt;" in Path("out.html").read_text()
    assert "<script" not in Path("out.html").read_text()


def test_alarms_print_as_json():
    path = score_file("agent,score", [("a", 0)] * 4)
    [alarm] = json.loads(sickbay("replay", path, "--detector", "window", "--format", "json"))
    assert (alarm["agent"], alarm["task"]) == ("a", "4")


def test_a_table_needs_only_agents_and_scores():
    table = pa.table({"agent": ["a"] * 4, "score": [0.0] * 4})
    assert states(replay(table, WINDOW)) == [("2", "WATCH"), ("4", "ISOLATED")]


def test_replaying_a_file_leaves_no_data_folder_behind():
    sickbay("replay", score_file("agent,score", [("a", 1)]))
    assert not Path(".sickbay").exists()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["--set", "windw=3"], BadSettings, "did you mean health.window"),
        (["--set", "window"], BadSettings, "NAME=VALUE"),
        (["--detector", "window", "--set", "window=2"], BadSettings, "can never be reached"),
        (["--set", "peer_margin=0.3"], BadSettings, "does not read peer_margin"),
        (["--detector", "nope"], BadSettings, "no detector 'nope'"),
        (["--group", "other"], BadInput, "no scores of the group 'other'"),
        (["--agent", "other"], BadInput, "no scores of the agent 'other'"),
        (["--since", "2026-01-01"], BadInput, "have no times"),
        (["--decisions", "./scores.csv"], BadInput, "is being read"),
    ],
)
def test_a_wrong_request_names_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        sickbay("replay", score_file("agent,score", [("a", 1)]), *arguments)


def test_a_group_with_too_many_agents_is_refused_rather_than_cut_short():
    with pytest.raises(BadInput, match="at most 256 agents"):
        replay(score_file("agent,score", [(f"a{n}", 1) for n in range(257)]), WINDOW)


def test_an_incident_of_an_agent_with_no_scores_is_pointed_out():
    scores = score_file("agent,task,score", [("triage", task, 1) for task in range(1, 9)])
    faults = [Fault(2, 4, agent="Triage"), Fault(2, 4, agent="triage")]
    result = replay(scores, incidents=faults)
    assert result.grade.incidents == 1
    assert "1 of the incidents, such as that of 'Triage'" in result.caveats[0]


def test_sharing_the_groups_among_cores_changes_nothing(monkeypatch):
    scores = score_file("group,agent,task,score", noisy_rows(seed=1))
    found = []
    for cores in (1, 3):
        monkeypatch.setattr(engine, "_CORES", cores)
        found.append(replay(scores, WINDOW).decisions.fetchall())
    assert found[0]
    assert found[0] == found[1]


def test_a_harsh_judge_is_named_and_every_decision_is_explained():
    rows = [
        ("g", agent, task, int(task <= 100 or (task + seat) % 3 > 0))
        for task in range(1, 131)
        for seat, agent in enumerate("abcdef")
    ]
    printed = sickbay("replay", score_file(HEADER, rows), "--decisions", "out.csv")
    assert "No alarms" in printed
    assert "dropped together, so the judge" in printed
    with Path("out.csv").open() as file:
        decisions = list(csv.DictReader(file))
    assert [row["cause"] for row in decisions].count("judge") == 1
    assert "WATCH" in {row["state"] for row in decisions}
    assert all(row["reason"].startswith(row["agent"]) for row in decisions)
