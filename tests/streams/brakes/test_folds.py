"""Budgets, stale rollback code, the kill switch and who holds a run."""

from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from support.brakes import Folding

from sickbay.streams.brakes.budgets import BudgetProcessor
from sickbay.streams.brakes.holds import Holds
from sickbay.streams.brakes.kills import KillSwitch
from sickbay.streams.brakes.staleness import StalenessProcessor
from sickbay.streams.events.brakes import (
    Kill,
    KillLifted,
    RollbackSeen,
    RollbackTick,
    SliceRequested,
)
from sickbay.streams.events.resumes import RunHeld, RunReleased
from sickbay.streams.fold import Logged
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring

DAY = 86_400


def asks(holder, turn, needs, keeps=0, day=1):
    amounts = {"limit": 100, "keeps": keeps, "needs": needs, "wants": needs + 20}
    return SliceRequested(
        group="g", pool="*", day=date(1970, 1, day), holder=holder, turn=turn, **amounts
    )


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 60), st.booleans()), max_size=20))
def test_slices_never_add_up_to_more_than_the_budget(requests):
    fold, held, sent = Folding(BudgetProcessor()), dict.fromkeys("abc", 0), []
    for turn, (holder, more, is_repeated) in enumerate(requests):
        sent.append(asks(holder, turn, held[holder] + more, keeps=held[holder]))
        (reply,) = fold(sent[-1])
        assert bool(reply.refusal) == (sum(held.values()) + more > 100)
        held[holder] = reply.holds
        assert sum(held.values()) <= 100
        assert not (is_repeated and fold(sent[turn // 2]))


def test_the_budget_is_new_each_utc_day_and_a_wrong_clock_gets_none():
    fold = Folding(BudgetProcessor())
    assert not fold(asks("a", 1, 100), 1000)[0].refusal
    assert fold(asks("b", 1, 1), 1000)[0].refusal
    assert "set the clock" in fold(asks("b", 2, 1, day=2), 1000)[0].refusal
    assert not fold(asks("b", 3, 100, day=2), DAY)[0].refusal


def test_rollback_code_alerts_once_after_30_days_without_exercise():
    fold, tick = Folding(StalenessProcessor()), RollbackTick(group="*")
    seen = RollbackSeen(group="g", tool="pay", stale_days=30)
    assert fold(seen) == fold(seen, 29 * DAY) == []
    (alert,) = fold(tick, 30 * DAY)
    assert (alert.kind, alert.subject, alert.group) == ("rollback_stale", "pay", "g")
    assert fold(tick, 31 * DAY) == []
    assert fold(seen.model_copy(update={"exercised": True}), 59 * DAY) == fold(tick, 88 * DAY) == []
    assert "30 days" in fold(tick, 89 * DAY)[0].message


def test_only_a_trusted_signature_lifts_a_kill_and_a_copy_lifts_no_other():
    switch = KillSwitch(load_settings())
    first, second = (Kill(group="*", id=name, by="a", scope="everything") for name in "12")
    lift = KillLifted(group="*", by="a", kill="1")
    ours = Keyring(load_settings()).sign(lift)
    strangers = Keyring(load_settings(signing_key="stranger.key")).sign(lift)

    def is_killed_after(*events):
        switch.see([Logged(0, 0, event) for event in events])
        return bool(switch.stops("g", "r"))

    assert is_killed_after(first, lift, strangers)
    assert not is_killed_after(ours, first)
    assert is_killed_after(second, ours, ours.model_copy(update={"kill": "2"}))


def test_one_process_wins_each_turn_and_the_loser_of_a_lease_adds_no_pages():
    holds, run = Holds(), {"group": "g", "run": "r", "call": "c", "journal": "j"}

    def held(second, turn, holder, page=None):
        event = RunHeld(**run, turn=turn, holder=holder, page=page, workflow="w", seconds=15)
        holds.see(Logged(0, second * 1000, event))
        return next(((hold.holder, hold.pages) for hold in holds.unfinished.values()), None)

    assert held(0, 0, "a", "1") == held(14, 1, "b") == ("a", ("1",))
    assert held(15, 1, "b") == held(15, 1, "c") == held(16, 0, "a", "2") == ("b", ("1",))
    holds.see(Logged(0, 17_000, RunReleased(**run, turn=1, holder="b")))
    assert held(18, 0, "a", "1") is None
