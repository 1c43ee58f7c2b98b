"""Runs to audit, erase and expire."""

from contextlib import closing

from typer.testing import CliRunner

from sickbay.cli.main import build
from sickbay.streams.client import Client
from sickbay.streams.events.brakes import GuardStop
from sickbay.streams.events.inbox import CaseChanged
from sickbay.streams.events.runs import RunFinished, RunStarted, ToolCall
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings


def sickbay(*words):
    return CliRunner().invoke(build(), list(words), catch_exceptions=False)


def write_run(run, text="some text"):
    """Three events on the outputs topic, and one each on guards and cases."""
    about = {"group": "g", "run": run}
    with Client(load_settings()) as client:
        client.send(RunStarted(**about), {"input": text})
        approval = {"case_id": "c", "kind": "approval", "revision": 1, "waited": 4}
        client.send(CaseChanged(**about, **approval, state="approved", by="dana", role="finance"))
        call = ToolCall(**about, call="c", tool="pay", impact="high", status="succeeded")
        client.send(call, {"arguments": {"amount": 5, "note": text}})
        client.send(GuardStop(**about, reason="loop_detected", message="it repeats"))
        client.send(RunFinished(**about, status="loop_detected"))
        client.flush(60)


def opened():
    return closing(open_log(load_settings()))
