import csv
import io
import json
import os
import re
from contextlib import closing
from pathlib import Path

import pytest
from support.store import rows, sickbay, write
from typer.testing import CliRunner

from sickbay.cli.main import build
from sickbay.cli.output import write_csv, write_table
from sickbay.streams.errors import BadInput
from sickbay.streams.events.brakes import GuardStop
from sickbay.streams.events.health import Review
from sickbay.streams.events.runs import RunFinished
from sickbay.streams.log import Partition, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import REVIEWS

ESCAPES = "\x1b]0;owned\x07\x9b2J\u202e"


def run(*arguments, **options):
    return CliRunner().invoke(build(), arguments, catch_exceptions=False, **options)


def test_the_installed_command_answers_in_csv():
    write(Review(group="g", agent="a,b", score=0.25))
    done = sickbay("sql", "SELECT agent, score, -1 AS n, judge FROM reviews", "--format", "csv")
    assert (done.stdout, done.stderr) == ('agent,score,n,judge\n"a,b",0.25,-1,\n', "")


def test_json_is_valid_whatever_the_types():
    query = """SELECT 1 AS a, 2 AS a, 'nan'::DOUBLE AS n, 1.5 AS d, [{'k': DATE '2026-03-14'}] AS l,
        TIMESTAMPTZ '2026-03-14 10:00+01' AS t, INTERVAL 1 MINUTE AS i, NULL AS z"""
    [row] = json.loads(run("sql", "-", "--format", "json", input=query).stdout)
    moment = "2026-03-14T09:00:00+00:00"
    assert list(row.values()) == [1, 2, "nan", 1.5, [{"k": "2026-03-14"}], moment, 60, None]


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_agent_text_cannot_drive_the_terminal(format):
    write(*[GuardStop(group="g", run="r", reason="x", message="", role=ESCAPES)] * 5)
    for command in (["sql", "SELECT role, [role] FROM guard_stops"], ["report"]):
        printed = run(*command, "--format", format).stdout
        assert "owned" in printed
        assert printed.replace("\n", "").isprintable()


def test_an_error_that_quotes_agent_text_cannot_drive_the_terminal():
    write(Review(group="g", agent=ESCAPES, score=1))
    done = sickbay("sql", "SELECT agent::INT FROM reviews")
    assert (done.returncode, done.stdout) == (1, "")
    assert "owned" in done.stderr
    assert done.stderr.replace("\n", "").isprintable()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\t=A1", "\r=A1", "a;=A1", "a\n=A1"]
)
def test_no_csv_cell_can_run_as_a_formula_whichever_separator_is_assumed(text, separator):
    write_csv(file := io.StringIO(), [text, "n"], [[1, text]])
    cells = [
        cell
        for row in csv.reader(io.StringIO(file.getvalue()), delimiter=separator)
        for cell in row
    ]
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


def test_negative_numbers_stay_numbers_in_csv():
    write_csv(file := io.StringIO(), "abc", [[-1, -0.5, "-3"]])
    assert file.getvalue() == "a,b,c\n-1,-0.5,-3\n"


def test_a_table_aligns_wide_characters_and_says_when_it_stops():
    write_table(file := io.StringIO(), ["agent", "n"], [["检索", 10], ["a", 2]] * 501)
    lines = file.getvalue().splitlines()
    assert lines[:4] == ["agent   n", "-----  --", "检索   10", "a       2"]
    assert lines[-1].startswith("(the first 1,000 rows")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT group FROM reviews", 'needs double quotes: "group"'),
        ("FROM review", 'Did you mean "reviews"'),
        ("SELECT scor FROM reviews", '"scor" not found'),
        ("FROM events('votes')", "no event has the type votes"),
        ("DELETE FROM reviews", "read-only"),
        (" -- nothing", "the query is empty"),
    ],
)
def test_a_bad_query_is_told_what_is_wrong(query, message):
    with pytest.raises(BadInput, match=message):
        run("sql", query)


def test_no_extension_is_ever_downloaded():
    assert rows("SELECT current_setting('autoinstall_known_extensions')") == [(False,)]


def test_a_gap_is_reported_beside_the_answer():
    write(*[Review(group="g", agent="a", score=1)] * 3)
    with closing(open_log(load_settings())) as log:
        log.trim({Partition(REVIEWS, 0): 2})
    done = run("sql", "SELECT count(*) AS n FROM reviews", "--format", "csv")
    assert done.stdout == "n\n1\n"
    assert "events are missing: the log dropped offsets 0 to 1 of reviews" in done.stderr


def test_offline_reads_only_what_is_stored():
    write(Review(group="g", agent="a", score=1))
    run("sql")
    write(Review(group="g", agent="b", score=1))
    assert (
        run("sql", "SELECT agent FROM reviews", "--offline", "--format=csv").stdout == "agent\na\n"
    )


def test_the_report_shows_the_figures_and_the_advice():
    write(
        *(RunFinished(group="g", run=status, status=status) for status in ("succeeded", "failed"))
    )
    printed = run("report", "--since", "1d").stdout
    assert re.search(r"Success rate +50.0%", printed)
    assert "floor may be too loose" in printed
    assert "success_rate,,0.5" in run("report", "--format", "csv").stdout


def test_import_takes_a_mapping_and_a_scale():
    Path("s.csv").write_text("model,rating\nm,10\nm,1\n")
    options = ["--column", "agent=model", "--column", "score=rating", "--scale", "1..10"]
    printed = run("import", "s.csv", "s.csv", *options, "--default-group", "old").stdout
    assert re.findall(r"added (\d)", printed) == ["2", "0"]
    assert rows('SELECT "group", agent, score FROM imported_scores') == [
        ("old", "m", 1),
        ("old", "m", 0),
    ]


def test_a_query_in_the_wrong_folder_says_so_and_leaves_no_log():
    done = sickbay("sql", "SELECT count(*) AS n FROM reviews", "--format", "csv")
    assert done.stdout == "n\n0\n"
    assert "there is no log in" in done.stderr
    assert not list(Path().iterdir())


def test_a_report_on_a_misspelt_group_says_so():
    write(Review(group="support", agent="a", score=1))
    assert "no run is of the group 'suport'" in sickbay("report", "--group", "suport").stderr


def test_a_name_that_the_terminal_cannot_show_is_spelled_out():
    done = sickbay("sql", "SELECT chr(1046)", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "\\u0416" in done.stdout
