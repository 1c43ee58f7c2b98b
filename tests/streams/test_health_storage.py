import dataclasses
import json
import zlib

import numpy as np
import pytest

from sickbay.detectors.records import AGENT, CHANNEL, ISOLATED, POLICY, record
from sickbay.streams.health import storage
from sickbay.streams.health.admission import ADDRESS, MARK
from sickbay.streams.health.authority import Authority
from sickbay.streams.health.catalog import BUILT_IN
from sickbay.streams.health.monitor import Monitor
from sickbay.streams.settings.health import GroupHealth


@pytest.mark.parametrize(
    ("edit", "forgets"),
    [({}, False), ({"version": 2}, True), ({"memory": record(judged=np.int64, new=float)}, True)],
)
def test_a_changed_detector_forgets_what_it_learned_and_keeps_the_states(edit, forgets):
    before = Monitor.start(GroupHealth(), BUILT_IN)
    before.override("a", "isolate")
    before.group.memory["judged"] = 7
    edited = {"adaptive": dataclasses.replace(BUILT_IN["adaptive"], **edit)}
    after, _, changed = storage.load(storage.dump(before, Authority()), edited)
    assert changed == forgets
    assert after.group.memory["judged"].tolist() == [0 if forgets else 7]
    assert after.group.agents["state"].tolist() == [ISOLATED]


def test_the_stored_records_change_only_with_the_format():
    layouts = json.dumps([kind.descr for kind in (ADDRESS, MARK, AGENT, POLICY, CHANNEL)])
    assert (storage.FORMAT, zlib.crc32(layouts.encode())) == (1, 1133187528), "add a migration"
