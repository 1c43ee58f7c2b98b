import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.logs import logged, records, run_script, until
from support.trails import opened, sickbay, write_run

from sickbay.replay import retention
from sickbay.replay.audit import verify
from sickbay.replay.store import connect
from sickbay.streams.audit.trail import run_trail
from sickbay.streams.brakes.vault import Unreadable, Vault
from sickbay.streams.errors import BadInput
from sickbay.streams.events.brakes import Kill
from sickbay.streams.events.runs import RunStarted
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import KILLS, OUTPUTS, PAYLOADS, SEALED, SEALS, message

PRIVATE = "lives at 9 Elm Row"


def files_with(text):
    """By another process, since closing a file here would drop this one's SQLite locks on it."""
    return subprocess.run(["grep", "-rlF", text, "."], capture_output=True).stdout.split()


def sealed(backend, up):
    """Returns once the trail is sealed, which an embedded client has done by itself."""
    if backend == "kafka":
        up("worker")
        with opened() as log:
            until(lambda: log.progress("audit", OUTPUTS) == log.ends([OUTPUTS]), 200)
        until(lambda: not verify(load_settings()).unsealed)


def expire(cutoff, **days):
    """Each of `days` is 1, and the cutoff is one day ago."""
    retention.expire(load_settings(retention=days), cutoff + timedelta(days=1))


def moment():
    time.sleep(0.005)
    now = datetime.now(UTC)
    time.sleep(0.005)
    return now


def texts(run):
    with opened() as log:
        return [entry.payloads for entry in run_trail(log, run) if entry.payloads]


def test_after_erasing_no_store_has_the_text_and_after_retention_too_all_verifies(backend, up):
    vault = Vault(load_settings())
    write_run("private", PRIVATE * 40_000)
    write_run("other")
    # On Kafka, this one is still on local disk when its process dies.
    run_script(f"""
        from sickbay.streams.events.runs import RunStarted
        client.record(RunStarted(group="g", run="private"), {{"input": {PRIVATE!r}}})
        os._exit(0)
    """)
    with opened() as log:
        log.append(vault.seal("private", "page", PRIVATE.encode()))
        connect().close()
        assert files_with(PRIVATE)

        assert "Payloads: 3" in sickbay("erase", "private").stdout
        assert not any(PRIVATE.encode() in (value or b"") for _, value in records(log, PAYLOADS))
        assert {value for _, value in records(log, SEALED)} == {None}
        with pytest.raises(Unreadable):
            vault.open(log, "private", "page")
        assert files_with(PRIVATE) == []
    shown = sickbay("audit", "show", "private").stdout
    assert "input: (erased)" in shown
    assert "erased  by=" in shown
    assert len(texts("other")) == 2
    assert sickbay("erase", "private").exit_code == 0

    cutoff = moment()
    write_run("new")
    sealed(backend, up)
    report = verify(load_settings())
    assert (report.findings, report.payloads) == ([], 4)
    expire(cutoff, log_days=1)
    assert {event.run for event in logged(OUTPUTS)} == {"new"}
    assert len(texts("new")) == 2
    with opened() as log:
        assert sum(value is not None for value in dict(records(log, PAYLOADS)).values()) == 2
        assert verify(load_settings()).findings == []
        log.trim(log.ends([OUTPUTS]))
    assert verify(load_settings()).findings[0].problem == "removed"


def test_erasing_an_unknown_run_is_an_error():
    open_log(load_settings()).close()
    with pytest.raises(BadInput, match="no run 'typo'"):
        sickbay("erase", "typo")


def test_by_default_nothing_expires():
    retention.run(load_settings(), threading.Event())
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("setting", "in_log", "has_text", "in_store"),
    [("log_days", 3, False, 2), ("payload_days", 6, False, 2), ("store_days", 6, True, 1)],
)
def test_each_setting_expires_its_own_and_the_trail_verifies(setting, in_log, has_text, in_store):
    write_run("old", PRIVATE)
    cutoff = moment()
    write_run("new")
    for _ in range(2):
        expire(cutoff, **{setting: 1})

    assert len(logged(OUTPUTS)) == in_log
    assert bool(files_with(PRIVATE)) == has_text
    assert len(texts("new")) == 2
    with connect() as store:
        assert store.count(RunStarted) == in_store
    write_run("later")
    assert verify(load_settings()).findings == []


def test_retention_spares_kills_waiting_runs_and_what_is_not_folded_yet():
    write_run("old")
    with opened() as log:
        log.append([message(Kill(group="g", by="dana", scope="everything"))])
        log.append(Vault(load_settings()).seal("waiting", "page", b"state"))
        log.append([message(RunStarted(group="g", run="unsealed"))])
        expire(moment(), log_days=1)
        assert (len(records(log, KILLS)), len(records(log, SEALED))) == (1, 1)
    assert [event.run for event in logged(OUTPUTS)] == ["unsealed"]
    assert logged(SEALS) == []
    write_run("new")
    assert verify(load_settings()).findings == []
