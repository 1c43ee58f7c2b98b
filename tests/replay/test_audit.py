import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.logs import logged, records, until
from support.trails import opened, sickbay, write_run

from sickbay.replay.audit import verify
from sickbay.replay.store import connect
from sickbay.streams import embedded
from sickbay.streams.audit.chain import Sealer
from sickbay.streams.errors import BadInput
from sickbay.streams.log import Batch
from sickbay.streams.payloads import PayloadChanged
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import CASES, DEAD_LETTERS, OUTPUTS, Message, message

LOG = Path(".sickbay/log.sqlite")


@pytest.fixture
def runs():
    """Offsets 0 to 2, 3 to 5 and 6 to 8 of the outputs topic."""
    for run in ("r0", "r1", "r2"):
        write_run(run)


def tamper(script):
    with closing(sqlite3.connect(LOG)) as db:
        db.executescript(
            script.format(own="WHERE name = 'outputs'", **{t: f'"topic:{t}"' for t in TABLES})
        )


TABLES = ("outputs", "cases", "guards", "seals", "payloads")


def findings():
    return [f"{place}: {problem}" for place, problem in verify(load_settings()).findings]


def seal_again(**settings):
    with opened() as log:
        embedded.advance(log, [Sealer(load_settings(**settings), OUTPUTS)])


FORGET_SEALS = """DELETE FROM {seals} WHERE key = CAST('outputs:0' AS BLOB);
    DELETE FROM progress WHERE processor = 'audit-outputs';
    DELETE FROM checkpoints WHERE processor = 'audit-outputs';"""
CHANGE = "UPDATE {outputs} SET value = CAST(replace(value, 'pay', 'ask') AS BLOB) WHERE offset = 4;"


def test_show_gives_a_run_in_order_with_who_approved_and_when(runs):
    lines = sickbay("audit", "show", "r1").stdout.splitlines()
    assert [line.split()[1] for line in lines if line[0] != " "] == [
        "run_started",
        "case_changed",
        "tool_call",
        "guard_stop",
        "run_finished",
    ]
    assert lines[1] == '    input: "some text"'
    assert "state=approved" in lines[2]
    assert "by=dana role=finance" in lines[2]
    with pytest.raises(BadInput, match="no run 'r9'"):
        sickbay("audit", "show", "r9")


def test_an_approval_that_the_monitor_folds_late_stands_at_the_time_of_its_vote(runs):
    voted = logged(CASES)[0].model_copy(
        update={"client": None, "time": datetime(2020, 1, 2, tzinfo=UTC)}
    )
    with opened() as log:
        log.append([message(voted)])
    assert sickbay("audit", "show", "r0").stdout.startswith(
        "2020-01-02T00:00:00.000Z  case_changed"
    )


def test_agent_text_cannot_drive_the_terminal_or_forge_a_line():
    write_run("r", "\x1b[2J\n2027 run_finished \u202e" + "x" * 1000)
    shown = sickbay("audit", "show", "r").stdout
    assert len(shown.splitlines()) == 7
    assert not {"\x1b", "\u202e"} & set(shown)
    assert "x" * 1000 not in shown
    assert "x" * 1000 in sickbay("audit", "show", "r", "--full").stdout


def test_export_writes_each_event_once_as_a_line_of_json(backend):
    write_run("r0", "first")
    write_run("r1")
    with opened() as log:
        log.append([Message(OUTPUTS, *record) for record in records(log, OUTPUTS)])

    def export(*words):
        return [json.loads(line) for line in sickbay("audit", "export", *words).stdout.splitlines()]

    lines = export()
    assert len(lines) == 10
    assert {"input": "first"} in [line["payloads"] for line in lines]
    assert [line["payloads"] for line in export("r0", "--no-payloads")] == [{}] * 5
    assert export("--since", "2999-01-01") == []


def test_an_untouched_trail_verifies_with_its_repeats_and_overlapping_seals(runs):
    with opened() as log:
        log.append([Message(OUTPUTS, *record) for record in records(log, OUTPUTS)[:4]])
        assert verify(load_settings()).unsealed == 4
        # As after a worker's crash: the same records again, cut elsewhere.
        whole = log.read(OUTPUTS, 0)
        again = Batch(
            whole.partition,
            1,
            whole.offsets[:5],
            whole.appended[:5],
            whole.keys[:5],
            whole.values[:5],
        )
        log.append(Sealer(load_settings(), OUTPUTS).fold(again, {}.get).messages)
    seal_again()
    connect().close()
    result = sickbay("audit", "verify")
    assert (result.exit_code, result.stdout) == (
        0,
        "Intact: 19 events, 9 payloads and 19 stored rows.\n",
    )


@pytest.mark.parametrize(
    ("script", "first_finding"),
    [
        (CHANGE, "outputs:0 offset 4 (tool_call of run r1): changed"),
        (
            "UPDATE {cases} SET appended = 1 WHERE offset = 2",
            "cases:0 offset 2 (case_changed of run r2): changed",
        ),
        ("UPDATE {outputs} SET key = X'00' WHERE offset = 0", "outputs:0 offset 0 (run_started"),
        (
            "UPDATE {outputs} SET value = replace(value, 'high', 'low')",
            "outputs:0 offset 1 (tool_call",
        ),
        ("DELETE FROM {guards} WHERE offset = 1", "guards:0 offset 1: removed"),
        ("DELETE FROM {outputs} WHERE offset > 6", "outputs:0 offsets 7 to 8: removed"),
        (
            "DELETE FROM {outputs} WHERE offset > 6; UPDATE topics SET end = 7 {own}",
            "outputs:0 offsets 7 to 8: removed",
        ),
        (
            "DELETE FROM {outputs} WHERE offset < 3; UPDATE topics SET start = 3 {own}",
            "outputs:0 offsets 0 to 2: removed",
        ),
        (
            """UPDATE {outputs} SET offset = -offset WHERE offset IN (4, 5);
            UPDATE {outputs} SET offset = 9 + offset WHERE offset < 0""",
            "outputs:0 offset 4 (run_finished of run r1): changed, or moved",
        ),
        (
            """DELETE FROM {outputs} WHERE offset > 5;
            DELETE FROM {seals} WHERE json_extract(CAST(value AS TEXT), '$.start') > 5""",
            "outputs:0 offsets 6 to 8: the seal was removed",
        ),
        (
            "UPDATE topics SET end = 10 {own}",
            "outputs:0: 1 of its newest records were removed before they were sealed",
        ),
        ("DELETE FROM {seals}", "outputs:0 offsets 0 to 8: the seal was removed"),
        (
            """UPDATE {seals} SET value = CAST(replace(value, 'ts":["', 'ts":["0') AS BLOB)""",
            "outputs:0 offset 0: its seal is invalid: the signature does not match",
        ),
        (
            "UPDATE {payloads} SET value = CAST(replace(value, ':5', ':9') AS BLOB)",
            "outputs:0 offset 1 (the payload arguments of run r0): changed",
        ),
        (
            "DELETE FROM {payloads} WHERE offset = 2",
            "outputs:0 offset 3 (the payload input of run r1): removed, though not erased",
        ),
    ],
)
def test_tampering_with_the_log_is_found_and_placed(runs, script, first_finding):
    tamper(script)
    result = sickbay("audit", "verify")
    assert result.exit_code == 1
    assert result.stdout.startswith(first_finding)


def test_on_kafka_a_sealed_trail_verifies_until_records_are_deleted(kafka, up):
    up("worker")
    write_run("r0")
    until(lambda: (report := verify(load_settings())).sealed and not report.unsealed, 120)
    assert findings() == []
    with opened() as log:
        (used,) = [partition for partition, end in log.ends([OUTPUTS]).items() if end]
        log.trim({used: 2})
    assert findings() == [f"outputs:{used.number} offsets 0 to 1: removed"]


def test_a_changed_payload_is_never_shown(runs):
    tamper("UPDATE {payloads} SET value = CAST(replace(value, ':5', ':9') AS BLOB)")
    with pytest.raises(PayloadChanged):
        sickbay("audit", "show", "r0")


def test_a_chain_made_again_needs_a_trusted_key_and_even_then_misses_the_anchor(runs):
    assert sickbay("audit", "verify", "--anchor", "anchor.json").exit_code == 0
    write_run("r3")
    shutil.copy("anchor.json", "earlier.json")
    assert sickbay("audit", "verify", "--anchor", "anchor.json").exit_code == 0

    tamper(CHANGE + FORGET_SEALS)
    seal_again(signing_key="another.key")
    assert "is not trusted" in findings()[0]

    tamper(FORGET_SEALS)
    seal_again()
    assert findings() == []
    result = sickbay("audit", "verify", "--anchor", "earlier.json")
    assert "outputs:0 offset 8: the chain no longer passes through the anchor" in result.stdout


def test_a_malformed_or_wrongly_keyed_run_event_is_dead_lettered(runs):
    with opened() as log:
        _, value = records(log, OUTPUTS)[0]
        log.append([Message(OUTPUTS, b"r0", b"{"), Message(OUTPUTS, b"other", value)])
    seal_again()
    assert [letter.source_offset for letter in logged(DEAD_LETTERS)] == [9, 10]
    assert findings() == []


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (
            lambda rows: [rows[0], rows[1] | {"tool": "ask"}, rows[2]],
            "offset 4 (tool_call of run r1): changed",
        ),
        (lambda rows: [rows[0], rows[2]], "offset 4 (tool_call of run r1): removed"),
        (lambda rows: rows[:2], "offset 7 (tool_call of run r2): removed"),
        (lambda rows: [rows[1], rows[0], rows[2]], "offset 1 (tool_call of run r0): out of order"),
        (lambda rows: [*rows, rows[2] | {"offset": 99}], "offset 99 (tool_call of run r2): not in"),
        (
            lambda rows: [rows[0] | {"repeat": True}, *rows[1:]],
            "offset 1 (tool_call of run r0): marked",
        ),
    ],
)
def test_tampering_with_the_stores_copy_is_found_and_placed(runs, change, problem):
    with connect() as snapshot:
        (path,) = snapshot.files["tool_call"]
    rows = pq.read_table(path)
    pq.write_table(pa.Table.from_pylist(change(rows.to_pylist()), rows.schema), path)
    (finding,) = findings()
    assert finding.startswith(f"the store's row for outputs:0 {problem}")


def test_a_missing_segment_is_a_finding(runs):
    with connect() as snapshot:
        (path,) = snapshot.files["tool_call"]
    path.unlink()
    assert path.name in findings()[0]
