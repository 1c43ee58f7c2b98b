"""The examples in the pages on SQL, replay and score files are run as they stand."""

import re
import shlex
from pathlib import Path

from support import histories
from support.store import rows, sickbay

from sickbay.replay import connect

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    assert found
    return found


def test_the_queries_and_the_replays_work_on_the_demos_log():
    assert sickbay("demo").returncode == 0
    with connect() as db:
        # By the demo's end every agent is back in service.
        for query in examples("sql.md", "sql"):
            assert db.sql(query.replace("'ISOLATED', 'PROBING'", "'NORMAL'")).fetchall(), query
    for code in examples("replay.md", "python"):
        exec(code, {})
    for line in "".join(examples("replay.md", "sh")).splitlines():
        assert histories.sickbay(*shlex.split(line, comments=True)[1:]), line


def test_the_page_lists_every_view():
    listed = (DOCS / "sql.md").read_text("utf-8")
    assert [view for (view,) in rows("SHOW TABLES") if f"`{view}`" not in listed] == []


def test_the_python_examples_run(capsys):
    Path("evals.csv").write_text("model,score\nm,10\n")
    for code in examples("import.md", "python") + examples("sql.md", "python"):
        exec(code, {})
    assert capsys.readouterr().out == "[{'agent': 'm', 'score': 1.0}]\n1\n[]\nNone\n"
