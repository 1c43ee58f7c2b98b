"""What must hold after the faults. Each check returns what it found wrong."""

from collections.abc import Iterator, Mapping

import rig

from sickbay.replay.store import connect
from sickbay.streams.events.health import Route
from sickbay.streams.health.processor import HealthProcessor
from sickbay.streams.log import Log
from sickbay.streams.log.scan import scan
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import DEAD_LETTERS, DECISIONS, REVIEWS, ROUTING, Topic

Written = dict[Topic, set[bytes]]


def offline_fold(log: Log) -> Written:
    """What one undisturbed process makes of the log."""
    processor, checkpoints = HealthProcessor(load_settings(), monitor=True), {}
    written: Written = {DECISIONS: set(), DEAD_LETTERS: set(), ROUTING: set()}
    for batch in scan(log, log.ends([REVIEWS])):
        folded = processor.fold(batch, checkpoints.get)
        checkpoints |= folded.checkpoints
        for topic, _, value in folded.messages:
            written.get(topic, set()).add(value)
    return written


def check_messages(log: Log, expected: Written) -> Iterator[str]:
    if not expected[DECISIONS]:
        yield "the run was too short to give any decisions"
    for topic in (DECISIONS, DEAD_LETTERS):
        found = {value for batch in scan(log, log.ends([topic])) for value in batch.values}
        if differing := found ^ expected[topic]:
            yield f"{len(differing):,} {topic.name} differ from the offline fold"


def check_routes(expected: Written) -> Iterator[str]:
    """Compaction will keep each agent's last route, so that must be its newest."""
    routes = [e for e in map(ROUTING.decode, expected[ROUTING]) if isinstance(e, Route)]
    newest = {route.key: route for route in sorted(routes, key=lambda route: route.revision)}
    last = {event.key: event for event in rig.logged(ROUTING) if isinstance(event, Route)}
    if wrong := sum(last.get(key) != route for key, route in newest.items()):
        yield f"{wrong:,} agents are left with the wrong route"


def check_store(acknowledged: Mapping[int, int], expected: Written) -> Iterator[str]:
    with connect(load_settings()) as db:
        for life, count in acknowledged.items():
            query = """SELECT count(*) - count(DISTINCT step),
                              count(DISTINCT step) FILTER (step < ?)
                       FROM reviews WHERE role = ?"""
            ((twice, stored),) = db.sql(query, [count, str(life)]).fetchall()
            if twice:
                yield f"{twice:,} reviews of agent {life} are in DuckDB more than once"
            if stored < count:
                yield f"{count - stored:,} acknowledged reviews of agent {life} are lost"
        ((decisions,),) = db.sql("SELECT count(*) FROM decisions").fetchall()
    made = sum(isinstance(DECISIONS.decode(value), Route) for value in expected[DECISIONS])
    if decisions != made:
        yield f"DuckDB has {decisions:,} decisions, and the offline fold {made:,}"
