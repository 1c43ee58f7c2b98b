"""The fold behind approvals: given these records at these times, which states follow."""

import itertools

import pytest
from support.brakes import Folding

from sickbay.streams.brakes.inbox import InboxProcessor
from sickbay.streams.events.inbox import (
    ApprovalRequested,
    CaseTick,
    Claim,
    Outcome,
    Resolution,
    RollbackRequested,
    Vote,
)
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring

CASE = {"group": "g", "case_id": "c"}
TIMING = {"use_seconds": 3600, "outcome_seconds": 600}
TICK = CaseTick(**CASE)


def request(impact="critical"):
    about = {"run": "r", "call": "1", "tool": "pay", "requester": "Buyer", "digest": "d"}
    return ApprovalRequested(
        **CASE, **about, **TIMING, impact=impact, first_seconds=300, second_seconds=600
    )


def vote(by, role, approve=True, key="ours", **changes):
    fields = {"run": "r", "opened": 0, "digest": "d", "approve": approve} | changes
    return signed(Vote(**CASE, by=by, role=role, **fields), key)


def signed(event, key="ours"):
    settings = load_settings() if key == "ours" else load_settings(signing_key="stranger.key")
    return Keyring(settings).sign(event) if key else event


def fresh():
    return Folding(InboxProcessor(load_settings()))


def state_after(*timed):
    fold = fresh()
    published = [result for seconds, event in timed for result in fold(event, seconds)]
    return [each.state for each in published if each.type == "case_changed"][-1]


def test_every_order_of_votes_and_a_timeout_ends_as_the_rules_say():
    votes = {"a": vote("a", "finance"), "b": vote("b", "legal"), "no": vote("c", "ops", False)}
    for count in range(5):
        for order in itertools.permutations([*votes, "timeout"], count):
            now, timed, expected, approvals = 0, [(0, request())], "pending", 0
            for name in order:
                now += 700 if name == "timeout" else 1
                timed.append((now, votes.get(name, TICK)))
                approvals += name in ("a", "b")
                if name == "no" and expected in ("pending", "approved"):
                    expected = "denied"
                elif expected == "pending":
                    done = "approved" if approvals == 2 else "pending"
                    expected = "expired" if name == "timeout" else done
            assert state_after(*timed) == expected, order


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [(299, 898, "approved"), (300, 301, "expired"), (1, 601, "expired")],
)
def test_a_vote_after_its_deadline_does_not_count_though_no_tick_came(first, second, state):
    timed = (0, request()), (first, vote("a", "finance")), (second, vote("b", "legal"))
    assert state_after(*timed) == state


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (lambda: vote(" A", "legal"), "has approved already"),
        (lambda: vote("b", "Finance"), "another role"),
        (lambda: vote("buyer", "legal"), "requested this action"),
        (lambda: vote("b", "legal", key=None), "not signed"),
        (lambda: vote("b", "legal", key="stranger"), "not trusted"),
        (lambda: vote("b", "legal", digest="other"), "another action"),
        (lambda: vote("b", "legal", opened=5), "another case"),
        (lambda: vote("b", "legal", False).model_copy(update={"approve": True}), "does not match"),
    ],
)
def test_a_second_vote_that_must_not_count_is_dead_lettered(second, reason):
    fold = fresh()
    fold(request())
    fold(vote("a", "finance"))
    (letter,) = fold(second())
    assert reason in letter.reason


def test_copies_change_nothing_and_a_second_request_cannot_lower_the_quorum():
    fold, first = fresh(), vote("a", "finance")
    fold(request())
    assert fold(request("high")) == []
    assert fold(first)[0].state == "pending"
    assert fold(first) == fold(first, offset=2) == fold(Claim(**CASE, holder="x")) == []


def test_the_first_claim_wins_and_silence_after_it_goes_to_a_person():
    fold = fresh()
    fold(request("high"))
    fold(vote("a", "finance"))
    assert fold(Claim(**CASE, holder="x"))[0].state == "claimed"
    assert (
        fold(Claim(**CASE, holder="y")) == fold(Outcome(**CASE, holder="y", state="failed")) == []
    )

    change, alert = fold(TICK, 600)
    assert (change.state, alert.kind) == ("unknown", "outcome_unknown")
    assert fold(Claim(**CASE, holder="y"), 601) == []
    retry = Resolution(**CASE, run="r", by="a", opened=0, choice="retry")
    assert "not signed" in fold(retry, 601)[0].reason
    assert fold(Outcome(**CASE, holder="x", state="executed"), 602)[0].state == "executed"


def test_an_approval_that_is_claimed_too_late_has_expired():
    timed = (0, request("high")), (1, vote("a", "finance")), (3601, Claim(**CASE, holder="x"))
    assert state_after(*timed) == "expired"


def test_a_rollback_needs_a_signature_and_an_old_copy_cannot_be_claimed():
    asked = RollbackRequested(**CASE, **TIMING, by="a", run="r", call="1", tool="t", dry_run=False)
    assert "not signed" in fresh()(asked)[0].reason
    asked, claim = signed(asked), Claim(**CASE, holder="x")
    now = asked.time.timestamp()
    assert state_after((now, asked), (now, claim)) == "claimed"
    assert state_after((now + 4000, asked), (now + 4000, claim)) == "expired"


def test_a_malformed_record_is_dead_lettered():
    assert fresh()(b'{"type": "vote"}')[0].type == "dead_letter"
