import gzip
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.store import rows, write

from sickbay.replay import ScoreOptions, connect, import_scores, read_scores
from sickbay.replay.importers import csv_file
from sickbay.replay.importers.times import parse_time
from sickbay.replay.store import blocks
from sickbay.streams.embedded import advance
from sickbay.streams.errors import BadInput
from sickbay.streams.events.imports import ScoresImported
from sickbay.streams.log import open_log
from sickbay.streams.processors import processors
from sickbay.streams.settings import load_settings

CLEAN = "agent,task,score\nZoë,1,0.85\n检索,1,\nZoë,2,1\n"
SCORES = [("Zoë", "1", 0.85), ("检索", "1", None), ("Zoë", "2", 1.0)]
RECORDS = [dict(zip(("agent", "task", "score"), row, strict=True)) for row in SCORES]
MOMENT = datetime(2026, 3, 14, 21, 5, tzinfo=UTC)


def saved(content, name="scores.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, columns=("agent", "task", "score"), settings=None, **options):
    table = pa.Table.from_batches(read_scores(path, ScoreOptions(**options), settings))
    return list(zip(*(table[name].to_pylist() for name in columns), strict=True))


def read_mapped(path, mapping):
    return pa.Table.from_batches(read_scores(path, ScoreOptions(columns=mapping))).to_pylist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("0.85", '"0,85"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("agent,task,score", "Agent ,TASK,Score"),
        CLEAN.replace("Zoë", "Zoe\u0308", 1),
        CLEAN.replace(",1,", ",1.0,"),
        CLEAN.replace(",\n", ",N/A\n").replace(",1\n", ",TRUE\n"),
        "\ufeff" + CLEAN,
        "Scores, by agent\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_files_scores(content):
    assert read(saved(content)) == SCORES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl", "\ufeff" + lines(RECORDS).replace("\n", "\r\n\r\n")),
        ("s.JSON", lines(RECORDS)),
        ("s.json", json.dumps(RECORDS, indent=2)),
        ("s.json", json.dumps({"data": RECORDS, "meta": {}})),
        ("s.json", json.dumps({"data": RECORDS}, indent=2)),
        ("s.jsonl", lines(RECORDS).replace("0.85", '"0.85"').replace('"2"', "2")),
        ("s.jsonl.gz", gzip.compress(lines(RECORDS).encode(), mtime=0)),
        ("s.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ],
    ids=range(8),
)
def test_other_formats_give_the_same_scores(name, content):
    assert read(saved(content, name)) == SCORES


def test_parquet_keeps_a_single_precision_score_on_its_threshold():
    columns = {
        "agent": pa.array(["Zoë", "检索", "Zoë"]).dictionary_encode(),
        "task": [1, 1, 2],
        "result": pa.array([{"v": 0.85}, None, {"v": 1}], pa.struct({"v": pa.float32()})),
        "time": pa.array([MOMENT.replace(tzinfo=None)] * 3, pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), "s.parquet")
    found = read_mapped("s.parquet", {"score": "result.v"})
    assert [(row["agent"], row["task"], row["score"]) for row in found] == SCORES
    assert found[0]["time"] == MOMENT


def test_a_blank_score_is_an_abstention():
    assert read(saved(CLEAN), ["score", "judged"]) == [(0.85, None), (None, "abstained"), (1, None)]


def test_a_column_can_be_mapped_or_ignored():
    path = saved("Model Name,agent,score,date\nm,a,1,soon\n")
    [row] = read_mapped(path, {"agent": "model_name", "time": ""})
    assert (row["agent"], row["time"]) == ("m", None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("agent,score\na,1\n\n \na,7\n", r"row 5, column 'score': '7' is off .*--scale 1\.\.10"),
        ("agent,score\na,-0.1\n", "off the scale"),
        ("agent,score\na,9.2e124\n", "off the scale"),
        ("agent,score,judge\na,1,8\n", r"--scale judge=1\.\.10"),
        ("agent,score\na,NaN\n", "'NaN' is not a number"),
        ("agent,score\na,#DIV/0!\n", "'#DIV/0!' is not a number"),
        ("agent,score\n,1\n", "row 2.*cannot be an agent"),
        ("agent,score\na,0,5\n", "row 2.*3 fields where the header has 2"),
        ("model,score\na,1\n", "no column 'agent', only 'model', 'score'.*--column agent="),
        ("agent,score,Score\na,1,0\n", "columns 'score' and 'Score'"),
        (f"agent,score\n{'a' * 257},1\n", "over 256 characters"),
        ("agent,score,time\na,1,01/02/2026\n", "'01/02/2026'.*--dates day-first"),
        ("agent,score,time\na,1,2026-02-30\n", "not a time"),
        ("agent,score,time\na,1,2026-03-14 10:00 EST\n", "not a time"),
        ("agent,score,time\na,1,46095.5\n", "not a time"),
        ("agent,score,time\na,1,14/03/2026\na,1,15/03/2026\na,1,03/16/2026\n", "row 4.*not a time"),
        ("agent,score\n", "has no scores"),
        ("agent,score", "has no scores"),
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (("agent,score\n" + "a,1\n" * 9000 + "é,1\n").encode("latin-1"), "not UTF-8"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_is_refused_with_its_place_and_the_fix(content, message):
    with pytest.raises(BadInput, match=message):
        read(saved(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.jsonl", '{"agent": "a", "score": 1}\n\n{"agent": "a",\n', "line 3: not JSON"),
        ("s.jsonl", '{"agent": "a", "score": [1]}\n', "not a single value"),
        ("s.json", "[1]", "must be a JSON object"),
        ("s.json", "[" * 100_000, "not JSON"),
        ("s.parquet", CLEAN, "cannot read s.parquet"),
        ("s.xlsx", "PK", "save its sheet as CSV"),
    ],
    ids=range(6),
)
def test_a_broken_file_of_another_format_is_refused(name, content, message):
    with pytest.raises(BadInput, match=message):
        read(saved(content, name))


def test_rows_keep_their_order_and_numbers_across_blocks(monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 64)
    path = saved("agent,task,score\n" + "".join(f"a,{2 * n},1\n \n" for n in range(1, 60)))
    assert read(path, ["task", "offset"]) == [(str(2 * n), 2 * n) for n in range(1, 60)]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-14T21:05:00Z",
        "2026-03-15T02:35:00+05:30",
        "2026-03-14 21:05:00.000000000 UTC",
        "2026-03-14 21:05",
        "2026/3/14 17:05:00 -0400",
        "14/03/2026 21:05",
        "14.03.26 21:05",
        "3/14/2026 9:05:00 PM",
        "March 14th, 2026 at 9:05 pm",
        "Sat, 14 Mar 2026 21:05:00 GMT",
        "14-Mar-26 21:05",
        "2026年3月14日 21:05",
        "1773522300",
        "1773522300000",
    ],
)
def test_other_spellings_of_a_time_give_the_same_moment(written):
    assert read(saved(f"agent;score;time\na;1;{written}\na;1;\n"), ["time"]) == [(MOMENT,), (None,)]


def test_a_date_that_reads_two_ways_follows_the_files_other_dates_or_the_option():
    path = saved("agent,score,time\na,1,01/02/2026 12:00 AM\n")
    assert read(path, ["time"], dates="month-first") == [(datetime(2026, 1, 2, tzinfo=UTC),)]
    path = saved(path.read_text() + "a,1,13/02/2026\n")
    assert read(path, ["time"])[0] == (datetime(2026, 2, 1, tzinfo=UTC),)


def test_a_time_on_the_command_line_may_be_an_age():
    assert parse_time("2026-03-14 21:05") == MOMENT
    assert abs(parse_time("7d") + timedelta(days=7) - datetime.now(UTC)) < timedelta(hours=1)
    with pytest.raises(BadInput, match="write the time 'soon' as"):
        parse_time("soon")


@pytest.mark.parametrize(
    ("signal", "scales", "score"),
    [
        ("score", {None: (0, 10)}, 0.8),
        ("score", {None: (10, 0)}, 0.2),
        ("help", {None: (0, 10), "help": (0, 16)}, 0.5),
        ("toxicity", {None: (0, 10)}, 0.8),
        ("toxicity", {None: (10, 0)}, 0.8),
        ("stars", {}, 8),
        ("stars", {"stars": (0, 16)}, 5),
    ],
)
def test_a_declared_scale_is_laid_onto_the_signals_own(signal, scales, score):
    settings = load_settings(groups={"g": {"signals": {"stars": {"low": 0, "high": 10}}}})
    path = saved(f"group,agent,signal,score\ng,a,{signal},8\n")
    assert read(path, ["score"], settings, scales=scales) == [(score,)]


def test_names_that_differ_only_in_case_are_pointed_out(caplog):
    assert read(saved("group,agent,score\ng,A3,1\nG,a3,1\n"), ["agent"]) == [("A3",), ("a3",)]
    assert "both 'A3' and 'a3', which count as two agents" in caplog.text
    assert "both 'g' and 'G', which count as two groups" in caplog.text


LANGFUSE = """id,timestamp,trace_id,observation_id,name,value,source,data_type,string_value,comment
s1,2026-03-14 21:05:00.000000,t1,o1,helpful,4,EVAL,NUMERIC,,"two
lines"
s2,2026-03-14 21:05:00.000000,t1,,solved,1,API,BOOLEAN,True,
s3,2026-03-14 21:05:00.000000,t1,o1,tone,7,API,CATEGORICAL,warm,
s4,2026-03-14 21:05:00.000000,t1,o1,remark,0,API,TEXT,fine,
s5,2026-03-14 21:05:00.000000,t2,o9,helpful,5,EVAL,NUMERIC,,
"""
SIGNALS = ("agent", "signal", "score")


def test_langfuse_scores_alone_count_as_one_agents_and_leave_out_categories(caplog):
    found = read(saved(LANGFUSE), (*SIGNALS, "task", "time"), scales={None: (1, 5)})
    assert found == [
        ("application", "helpful", 0.75, "t1", MOMENT),
        ("application", "solved", 1, "t1", MOMENT),
        ("application", "helpful", 1, "t2", MOMENT),
    ]
    assert "scores that are categorical or text: 2 left out" in caplog.text


def test_langfuse_observations_name_the_agents(caplog):
    spans = [{"id": "o1", "trace_id": "t1", "name": "planner", "trace_name": "chat"}]
    options = {"scales": {"helpful": (1, 5)}, "spans": saved(lines(spans), "o.jsonl")}
    found = read(saved(LANGFUSE), SIGNALS, **options)
    assert found == [("planner", "helpful", 0.75), ("chat", "solved", 1)]
    assert "observations that o.jsonl lacks: 1 left out" in caplog.text


def test_the_export_of_langfuses_scores_page_names_agents_by_trace():
    score = {"id": "s", "traceId": "t", "name": "ok", "value": 1, "dataType": "BOOLEAN"}
    path = saved(json.dumps([score | {"observationId": None, "traceName": "chat"}]), "s.json")
    assert read(path, SIGNALS) == [("chat", "ok", 1)]


def test_choosing_a_signal_spares_the_others_a_scale_and_a_wrong_choice_lists_them():
    assert read(saved(LANGFUSE), ["signal"], signals=["solved"]) == [("solved",)]
    with pytest.raises(BadInput, match="no signal 'solve', only 'helpful', 'solved'"):
        read(saved(LANGFUSE), signals=["solve"])


@pytest.mark.parametrize("name", ["frame.csv", "api.json"])
def test_phoenix_annotations_take_agent_and_time_from_their_spans(name):
    saved(
        "span_id,annotation_name,annotator_kind,created_at,result.label,result.score\n"
        "p1,correct,LLM,2026-04-01T00:00:00+00:00,yes,0.5\np1,tone,HUMAN,2026-04-01,warm,\n",
        "frame.csv",
    )
    usual = {"span_id": "p1", "annotator_kind": "LLM", "created_at": "2026-04-01T00:00:00Z"}
    data = [{"name": "correct", "result": {"score": 0.5}}, {"name": "tone", "result": None}]
    saved(json.dumps({"data": [usual | each for each in data], "next_cursor": None}), "api.json")
    spans = saved(
        "context.span_id,name,start_time,context.span_id,context.trace_id\n"
        "p1,writer,2026-03-14 21:05:00+00:00,p1,t1\n"
    )
    assert read(name, (*SIGNALS, "task", "time"), spans=spans) == [
        ("writer", "correct", 0.5, "t1", MOMENT),
        ("writer", "tone", None, "t1", MOMENT),
    ]


def test_phoenix_annotations_with_only_labels_are_refused():
    with pytest.raises(BadInput, match="only labels"):
        read(saved("span_id,annotation_name,annotator_kind,result.label\np,tone,LLM,warm\n"))


def test_importing_twice_adds_nothing_even_in_another_format_or_after_a_rebuild(backend):
    assert import_scores(saved(CLEAN)) == (3, 0)
    assert import_scores(saved(lines(RECORDS), "copy.jsonl")) == (0, 3)
    shutil.rmtree(".sickbay/store")
    assert import_scores(saved(CLEAN)) == (0, 3)
    assert rows("SELECT agent, task, score FROM imported_scores") == SCORES


def test_equal_rows_all_count_and_a_file_that_grew_adds_only_its_new_ones():
    assert import_scores(saved("agent,score\na,1\na,1\n")) == (2, 0)
    assert import_scores(saved("agent,score\na,1\na,1\na,1\n")) == (1, 2)


def test_another_history_with_the_same_task_numbers_is_imported_whole():
    monday, tuesday = "agent,task,score\na,1,1\na,2,1\n", "agent,task,score\na,1,1\na,2,0\n"
    assert [import_scores(saved(day)) for day in (monday, tuesday)] == [(2, 0), (2, 0)]
    assert [import_scores(saved(day)) for day in (monday, tuesday)] == [(0, 2), (0, 2)]


def test_exports_that_overlap_in_time_add_each_score_once():
    def days(*numbers):
        return saved("agent,score,time\n" + "".join(f"a,1,2026-03-0{n}\n" for n in numbers))

    assert [import_scores(days(1, 2)), import_scores(days(3, 2))] == [(2, 0), (1, 1)]


def test_a_bad_last_row_imports_nothing(monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 64)
    with pytest.raises(BadInput):
        import_scores(saved("agent,score\n" + "a,1\n" * 100 + "a,11\n"))
    assert rows("FROM imported_scores") == []


def test_imported_failures_move_no_route():
    import_scores(saved("agent,score\n" + "a,1\n" * 200 + "a,0\n" * 200))
    settings = load_settings()
    advance(open_log(settings), processors(settings, monitor=False))
    assert rows("FROM route_changes") == rows("FROM reviews") == []
    assert rows("SELECT count(*) FROM scores") == [(400,)]


def test_blocks_that_the_log_repeats_stand_once_and_a_damaged_one_is_a_dead_letter(monkeypatch):
    monkeypatch.setattr(blocks, "_MAX_ROWS", 2)
    import_scores(saved(CLEAN))
    with connect() as db:
        stored = pa.Table.from_batches(db.imported()).select(blocks.schema().names)
    write(*blocks.pack(stored), ScoresImported(group="imports", parquet="AAAA"))
    with connect() as db:
        assert pa.Table.from_batches(db.imported(["task"]))["task"].to_pylist() == ["1", "1", "2"]
    assert rows("SELECT source_topic FROM dead_letters") == [("imports",)]
