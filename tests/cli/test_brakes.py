"""The examples, and the commands of the person on call."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.logs import logged, until
from support.receiver import Receiver
from support.supervision import new_bay
from typer.testing import CliRunner

from sickbay.agents import Suspended
from sickbay.cli.main import build
from sickbay.streams.brakes.people import NotAllowed
from sickbay.streams.errors import SickbayError
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import ALERTS

__all__ = ["new_bay"]

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def sickbay(*arguments):
    done = CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def listed(*command):
    return json.loads(sickbay(*command, "--format", "json"))


def test_the_runaway_agent_is_stopped_before_a_fourth_call_and_one_alert_arrives(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("SICKBAY_ALERTS__WEBHOOK_URL", receiver.url)
        printed = example("runaway.py")
    assert (printed.count("add_stock("), printed.splitlines()[-1]) == (2, "loop_detected")
    assert len(receiver.alerts) == len(logged(ALERTS)) == 1


def test_the_payment_is_read_once_paid_once_and_refunded_once():
    lines = example("payment.py").splitlines()
    acts = [line.split()[0] for line in lines if line.startswith(("read", "paid", "would", "ref"))]
    assert acts == ["read", "paid", "would", "refunded"]


def test_a_run_is_approved_answered_and_rolled_back_from_the_command_line(new_bay):
    bay, done = new_bay(guards={"sample_share": 1}), []
    pay = bay.tool("pay", rollback=lambda effect, dry_run: done.append("undone"))(lambda to: to)
    note = bay.tool("note", impact="medium")(lambda text: done.append(text))
    draft = bay.role("draft", rules=lambda text: False)(lambda: "")
    settle = bay.workflow("settle")(lambda: (pay("\x1b[2J\u202e"), note(draft())))
    with pytest.raises(Suspended), bay.run("r"):
        settle()

    (case,) = listed("approvals")
    assert case["arguments"] == {"to": "\x1b[2J\u202e"}
    assert not {"\x1b", "\u202e"} & set(sickbay("approvals"))
    with pytest.raises(NotAllowed, match="people add"):
        sickbay("approve", case["id"])
    token = sickbay("people", "add", "lead", "--role", "finance").strip()
    assert "is approved" in sickbay("approve", case["id"], "--token", token)

    handovers = until(lambda: listed("handovers"))
    sickbay("handovers", "answer", handovers[0]["id"], "thanks")
    bay.serve(until="r", timeout=60)
    bay.flush()
    (sample,) = listed("samples")
    assert '{"text": "thanks"}' in sickbay("samples", "show", sample["id"])
    sickbay("samples", "accept", sample["id"])
    assert "is done" in sickbay("rollback", "r")

    assert done == ["thanks", "undone"]
    assert listed("approvals") == listed("handovers") == listed("samples") == []
    assert not any(token.encode() in file.read_bytes() for file in Path(".sickbay").glob("*.*"))


def test_only_an_approver_can_read_what_redaction_hides_of_an_action(new_bay):
    bay, command = new_bay(), "echo token=$(reboot)"
    bay.request_approval(bay.tool("shell")(lambda command: None), {"command": command}, "k")
    approver = sickbay("people", "add", "lead", "--role", "ops").strip()
    viewer = sickbay("people", "add", "viewer").strip()

    shown = CliRunner().invoke(build(), ["approvals", "--format", "json"])
    assert "reboot" not in shown.stdout
    assert "--reveal" in shown.stderr
    (case,) = listed("approvals", "--reveal", "--token", approver)
    assert case["arguments"] == {"command": command}
    with pytest.raises(NotAllowed):
        sickbay("approvals", "--reveal", "--token", viewer)


def test_a_kill_is_listed_until_it_is_lifted():
    open_log(load_settings()).close()
    sickbay("kill", "tool", "pay", "--note", "incident 12")
    (kill,) = listed("kill", "list")
    assert (kill["scope"], kill["target"], kill["note"]) == ("tool", "pay", "incident 12")
    sickbay("kill", "lift", kill["id"])
    assert listed("kill", "list") == []


def test_a_kill_with_a_misspelled_target_says_so(new_bay):
    bay = new_bay()
    bay.tool("refund", impact="medium")(lambda: None)()
    bay.flush()
    typo, right = (CliRunner().invoke(build(), ["kill", "tool", n]) for n in ("refnd", "refund"))
    assert "did you mean refund?" in typo.stderr
    assert (right.exit_code, right.stderr) == (0, "")


def test_a_daily_budget_leaves_the_log_readable_in_sql(new_bay):
    bay = new_bay(guards={"cost_per_day": 1})
    with bay.run("paid"), bay.spend(at_most=0.25):
        pass
    bay.close()
    assert listed("sql", "SELECT run, status FROM runs") == [{"run": "paid", "status": "succeeded"}]
    assert sickbay("audit", "verify").startswith("Intact")


@pytest.mark.parametrize(
    "command",
    ["kill everything", "approvals", "status", "audit verify", "erase r", "isolate a", "replay"],
)
def test_a_command_in_the_wrong_folder_says_so_and_leaves_nothing(command):
    with pytest.raises(SickbayError, match="there is no log in"):
        sickbay(*command.split())
    assert not list(Path().iterdir())


def test_status_shows_a_kill_in_force(new_bay):
    new_bay("billing").settle()
    sickbay("kill", "everything", "--note", "drill")
    assert "killed everything: drill. To end it: sickbay kill lift" in sickbay("status")


def test_killing_everything_in_a_misspelt_group_says_that_nothing_runs_there(new_bay):
    bay = new_bay("billing")
    with bay.run():
        pass
    bay.flush()
    doubts = [
        CliRunner().invoke(build(), ["kill", "everything", "--group", group]).stderr
        for group in ("billing", "biling")
    ]
    assert doubts == ["", "sickbay: the kill holds, but the group biling has no recent run\n"]


@pytest.mark.parametrize("first", ["people add lead", "settings key", "incident mark g --since 1d"])
def test_whatever_makes_the_data_folder_keeps_it_from_git_and_from_other_users(first):
    sickbay(*first.split())
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
    assert Path(".sickbay").stat().st_mode & 0o077 == 0
