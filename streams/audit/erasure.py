"""Erasing one run's text. Its events stay, and so the chain stays whole."""

from ..brakes.vault import erase_sealed
from ..client import Client
from ..errors import LogUnavailable
from ..events.audit import Erased
from ..events.runs import RunEvent
from ..fold import Logged, decode
from ..log.base import Log
from ..log.sqlite import SqliteLog
from ..payloads import chunk_keys
from ..signing import Keyring
from ..topics import OUTPUTS, PAYLOADS, SEALED, Message, Topic, message
from .trail import unknown_run


def erase(client: Client, run: str, by: str, seconds: float = 300) -> int:
    """Returns the number of payloads, once the log no longer has them. It can be run again."""
    client.flush_machine()
    log = client.log
    found = (record for batch in log.find(OUTPUTS, [run.encode()]) for record in decode(batch))
    events = {
        r.offset: r.event for r in found if isinstance(r, Logged) and isinstance(r.event, RunEvent)
    }
    sealed = erase_sealed(log, run)
    if not events and not sealed:
        raise unknown_run(run)
    refs = {r.digest: r for event in events.values() for r in (event.payloads or {}).values()}
    keys = [key for ref in refs.values() for key in chunk_keys(ref)]

    # The notice goes first, so that the trail is never short of a payload without one.
    if events:
        last = max(events)
        notice = Erased(group=events[last].group, by=by, run=run, before=last + 1)
        log.append([message(Keyring(client.settings).sign(notice))])
    log.append([Message(PAYLOADS, key, None) for key in keys])
    _purge(log, {PAYLOADS: keys, SEALED: sealed}, seconds)
    return len(refs)


def _purge(log: Log, erased: dict[Topic, list[bytes]], seconds: float) -> None:
    if isinstance(log, SqliteLog):
        log.scrub()
        return
    from ..log.kafka import KafkaLog
    from ..log.kafka_compaction import compact_away

    assert isinstance(log, KafkaLog)
    if not compact_away(log, {topic: keys for topic, keys in erased.items() if keys}, seconds):
        raise LogUnavailable(
            f"the run is erased, but after {seconds:g} s Kafka has not compacted its text away; "
            "check that the broker's log cleaner is running, and erase it again"
        )
