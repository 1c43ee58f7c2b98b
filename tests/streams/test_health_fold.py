from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as property_settings
from hypothesis import strategies as st
from support.health import HealthFold

from sickbay.detectors.limits import MAX_AGENTS
from sickbay.streams.errors import BadSettings
from sickbay.streams.events.health import Override, Review, SettingsInForce
from sickbay.streams.fold import home_partition
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import DECISIONS

WINDOW = {"detector": "window"}
STREAK = Path(__file__).parents[2] / "examples" / "streak_detector.py"


@pytest.fixture
def fold():
    return HealthFold(health=WINDOW)


def review(score=0, **fields):
    return Review(**{"group": "g", "agent": "a", "score": score} | fields)


def test_an_agent_goes_round_the_four_states(fold):
    fold.score(1, 0, 0, 0, 0).score(1, 1, 1, mode="probe", epoch=1)
    assert fold.states() == ["WATCH", "ISOLATED", "PROBING", "NORMAL"]
    assert [alert.kind for alert in fold.alerts] == ["isolated", "restored"]
    assert "4 of its last 10 scores are below 0.85" in fold.decisions[1].reason


def test_lows_that_leave_the_window_decide_nothing(fold):
    assert fold.score(*([0] + [1] * 9) * 5).states() == []


def test_a_restored_agent_starts_with_an_empty_window(fold):
    fold.score(0, 0, 0, 0).score(1, 1, 1, mode="probe").score(0)
    assert fold.route().state == "NORMAL"


def test_scores_of_an_isolated_agent_are_read_only_at_the_probe_cadence(fold):
    assert fold.score(0, 0, 0, 0, *[0, 0, 1] * 3).route().state == "NORMAL"


def test_a_failed_probe_starts_the_count_again(fold):
    fold.score(0, 0, 0, 0).score(1, 1, 0, 1, 1, mode="probe")
    assert fold.states()[-3:] == ["PROBING", "ISOLATED", "PROBING"]


def test_only_probes_of_the_current_isolation_restore(fold):
    fold.score(0, 0, 0, 0).score(1, 1, 1, mode="probe", epoch=1).score(0, 0, 0, 0, epoch=2)
    assert fold.score(*[1] * 9, mode="probe", epoch=1).route().state == "ISOLATED"


def test_outputs_from_before_a_restore_do_not_count(fold):
    fold.score(0, 0, 0, 0).override("restore").score(*[0] * 9, epoch=0)
    assert fold.route().state == "NORMAL"


@pytest.mark.parametrize("detector", ["window", "peer", "adaptive"])
def test_an_abstention_is_neither_a_low_score_nor_a_passed_probe(detector):
    fold = HealthFold(health={"detector": detector}).score(*[1] * 20, agent="b")
    abstained = {"rules": 1, "judged": "abstained"}
    assert fold.score(*[1] * 20).score(*[None] * 50, **abstained).states() == []
    fold.score(*[0] * 6).score(*[None] * 50, mode="probe", **abstained)
    assert fold.route().state == "ISOLATED"


def test_with_no_peers_no_score_is_low():
    assert HealthFold(health={"detector": "peer"}).score(*[1] * 10, *[0] * 20).states() == []


def test_peer_blames_one_who_falls_behind_and_not_a_group_that_scores_low():
    fold = HealthFold(health={"detector": "peer"})
    for task in range(20):
        for agent in "abc":
            fold.score(0.1 if agent == "a" and task >= 10 else 0.5, agent=agent)
    assert [(route.agent, route.state) for route in fold.decisions] == [
        ("a", "WATCH"),
        ("a", "ISOLATED"),
    ]


@pytest.mark.parametrize("score", ["9.2e124", "90", "-1", "NaN", '"high"', "true"])
def test_a_score_off_its_scale_is_rejected_and_the_stream_goes_on(fold, score):
    fold.feed(f'{{"type":"review","group":"g","agent":"a","score":{score}}}'.encode())
    assert [letter.source_offset for letter in fold.dead_letters] == [1]
    assert fold.score(0, 0, 0).route().state == "WATCH"


def test_a_signal_is_read_on_its_own_scale_and_in_its_own_direction():
    scale = {"low": 1, "high": 10, "higher_is_better": False}
    fold = HealthFold(health=WINDOW, signals={"rudeness": scale})
    assert fold.score(1, 2, 1, 2, signal="rudeness").states() == []
    assert fold.score(9, 9, 9, 9, signal="rudeness").route().state == "ISOLATED"


@pytest.mark.parametrize("identity", [{"client": "c", "seq": 7}, {"id": "x"}])
def test_a_repeated_event_counts_once(fold, identity):
    fold.feed(*[review(**identity)] * 3).feed(review(**identity))
    assert fold.states() == []


def test_a_batch_that_is_delivered_again_changes_nothing(fold):
    fold.score(0, 0, 0)
    before = dict(fold.checkpoints), len(fold.messages)
    fold.offset -= 3
    fold.score(0, 0, 0)
    assert (fold.checkpoints, len(fold.messages)) == before


def test_a_record_on_the_wrong_partition_is_refused_with_the_fix(fold):
    fold.feed(review(), partition=1 - home_partition(b"g", 2), partitions=2)
    assert "murmur2" in fold.dead_letters[0].reason


def test_one_agent_too_many_is_refused(fold):
    fold.feed(*(review(agent=f"a{n}") for n in range(MAX_AGENTS + 1)))
    (letter,) = fold.dead_letters
    assert f"a{MAX_AGENTS}" in letter.reason


def test_an_agent_isolated_by_hand_stays_out_until_restored(fold):
    assert fold.override("isolate").score(*[1] * 9, mode="probe").route().state == "ISOLATED"
    assert fold.override("restore").route().state == "NORMAL"


def test_a_pinned_agent_keeps_serving_until_unpinned(fold):
    assert fold.override("pin").score(*[0] * 9).route().serving
    assert not fold.override("unpin").score(0).route().serving


def test_an_override_needs_a_trusted_and_intact_signature(fold):
    order = Override(group="g", by="eve", agent="a", action="isolate")
    stranger = Keyring(load_settings(data_dir="elsewhere"))
    altered = fold.keyring.sign(order.model_copy(update={"action": "pin"}))
    fold.feed(order, stranger.sign(order), altered.model_copy(update={"action": "isolate"}))
    assert (fold.states(), len(fold.dead_letters)) == ([], 3)


@pytest.mark.parametrize("orders_between", [1, 70])
def test_a_copied_override_does_nothing(fold, orders_between):
    restore = fold.keyring.sign(Override(group="g", by="ada", agent="a", action="restore"))
    fold.feed(restore)
    for _ in range(orders_between):
        fold.override("isolate")
    assert fold.feed(restore).route().state == "ISOLATED"


def test_a_restart_does_not_undo_an_operators_settings(fold):
    fold.apply(load_settings(strategy="B2")).apply(fold.settings, source="agent")
    assert fold.score(0).route().state == "ISOLATED"


def test_a_monitors_settings_hold_from_a_groups_first_score_and_are_logged():
    fold = HealthFold(monitor=True, strategy="B2").score(0)
    in_force = [event for event in fold.events(DECISIONS) if isinstance(event, SettingsInForce)][-1]
    assert (in_force.source, in_force.settings.health.window) == ("monitor", 1)
    assert fold.route().state == "ISOLATED"


def test_one_agent_can_have_settings_of_its_own():
    groups = {"g": {"agents": {"a": {"health": {"isolate_at": 2}}}}}
    fold = HealthFold(health=WINDOW, groups=groups).score(0, 0).score(0, 0, agent="b")
    assert (fold.route("a").state, fold.route("b").state) == ("ISOLATED", "WATCH")


@pytest.mark.parametrize("compiled", [False, True])
def test_a_detector_of_ones_own_decides(compiled):
    health = {"detector": "streak", "options": {"length": 2}}
    fold = HealthFold(monitor=compiled, detectors={"streak": STREAK}, health=health)
    assert fold.score(0, 1, 0, 1, 0).states() == []
    assert fold.score(0).route().reason == "a is isolated: 2 scores in a row are below 0.85."


def test_settings_that_name_an_unlisted_detector_are_refused(fold):
    fold.apply(load_settings(detectors={"streak": STREAK}, health={"detector": "streak"}))
    assert "no detector 'streak'" in fold.dead_letters[0].reason
    assert fold.score(0, 0, 0, 0).route().detector == "window"


def test_a_detector_file_that_is_missing_is_named():
    with pytest.raises(BadSettings, match=r"nowhere\.py"):
        HealthFold(detectors={"mine": "nowhere.py"})


REVIEWS = st.builds(
    review,
    score=st.sampled_from([0, 0, 0.5, 1, 1, 7, None]),
    agent=st.sampled_from("abcd"),
    task=st.sampled_from("xyz"),
    rules=st.sampled_from([None, 1, 0.5]),
    mode=st.sampled_from(["live", "live", "probe"]),
    id=st.none() | st.sampled_from("pq"),
)


@pytest.mark.parametrize("detector", ["window", "peer", "adaptive"])
@property_settings(max_examples=15)
@given(reviews=st.lists(REVIEWS, min_size=40, max_size=80), size=st.integers(1, 9))
def test_the_outcome_does_not_depend_on_where_batches_are_cut(detector, reviews, size):
    whole, cut = (HealthFold(health={"detector": detector}) for _ in range(2))
    whole.feed(*reviews)
    for start in range(0, len(reviews), size):
        cut.feed(*reviews[start : start + size])

    def told(fold):
        return sorted(message.value for message in fold.messages)

    assert told(cut) == told(whole)
