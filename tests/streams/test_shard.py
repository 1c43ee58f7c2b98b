from hypothesis import given
from hypothesis import strategies as st

from sickbay.streams.fold import Checkpoint
from sickbay.streams.worker.shard import Shard

KEYS = ["a", "b:1", "", "c"]


def state_at(source, position):
    """Each key's state is the number of its records."""
    seen = source[:position]
    return {
        key: Checkpoint(max(n for n, k in enumerate(seen) if k == key), bytes([seen.count(key)]))
        for key in set(seen)
    }


def fold(shard, source, count):
    end = min(len(source), shard.position + count)
    changed = source[shard.position : end]
    before = {key: shard.checkpoints.get(key, Checkpoint(0, b"\0")).state[0] for key in changed}
    offsets = {key: shard.position + n for n, key in enumerate(changed)}
    shard.advance(
        end,
        {k: Checkpoint(offsets[k], bytes([before[k] + changed.count(k)])) for k in changed},
    )


def recover(shard, changelog):
    for record in changelog:
        shard.restore(*record)
    shard.resume()
    return shard


def compacted(changelog):
    return [(key, value) for key, value in dict(changelog).items() if value is not None]


def test_a_stale_snapshot_changes_nothing_after_compaction():
    source = ["a"] * 10
    stale, owner = Shard(), Shard()
    fold(stale, source, 3)
    fold(owner, source, 9)
    owner.snapshot()
    stale.snapshot()

    recovered = recover(Shard(), compacted(owner.unsent + stale.unsent))

    assert (recovered.position, recovered.checkpoints) == (9, state_at(source, 9))


def test_compaction_leaves_one_state_for_each_key_and_one_marker():
    shard = Shard()
    for _ in range(20):
        fold(shard, KEYS * 20, 4)
        shard.snapshot()

    assert len(compacted(shard.unsent)) == len(KEYS) + 1


@given(
    source=st.lists(st.sampled_from(KEYS), min_size=20, max_size=60),
    steps=st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from(["fold", "fold", "write", "write", "crash", "rejoin", "compact"]),
            st.integers(1, 8),
        ),
        min_size=30,
        max_size=80,
    ),
)
def test_workers_that_all_think_they_own_a_partition_never_roll_it_back(source, steps):
    workers, changelog, furthest = [Shard(), Shard(), Shard()], [], 0
    for number, action, amount in steps:
        shard = workers[number]
        if action == "fold":
            fold(shard, source, amount)
        elif action == "write":
            shard.snapshot()
            changelog += shard.unsent[:amount]
            del shard.unsent[:amount]
        elif action == "compact":
            changelog = compacted(changelog)
        else:
            shard = workers[number] = recover(Shard() if action == "crash" else shard, changelog)

        recovered = recover(Shard(), changelog)
        assert recovered.position >= furthest
        furthest = recovered.position
        assert recovered.checkpoints == state_at(source, furthest)
        assert shard.checkpoints == state_at(source, shard.position)
