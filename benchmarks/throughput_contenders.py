"""The job of throughput.py, as each contender would write it. Each runs in a process of its own.

All validate with the same pydantic model, send with acks=all and checkpoint every five seconds.
The peers are spared sickbay's checks for repeats, its routing topic, its alerts and its sentences,
and they store an agent's window only when it has changed.
"""

import asyncio
import gc
import json
import sys
import threading
import time

import uvloop

from sickbay.streams.settings import load_settings
from sickbay.streams.topics import REVIEWS

SETTINGS = load_settings()
BROKER = SETTINGS.url.removeprefix("kafka://")
PREFIX = SETTINGS.kafka.prefix
SOURCE, CHANGES = f"{PREFIX}.reviews", f"{PREFIX}.decisions"
CHECKPOINT = SETTINGS.kafka.checkpoint_seconds

STATES = NORMAL, WATCH, ISOLATED, PROBING = "NORMAL", "WATCH", "ISOLATED", "PROBING"
NEW = (NORMAL, 0, 0, 0)


def window(memory, score):
    """The default window rule on (state, latest lows as bits, scores while out, passed probes)."""
    state, lows, waited, passes = memory
    if state in (NORMAL, WATCH):
        lows = (lows << 1 | (score < 0.85)) & 0b1111111111
        count = lows.bit_count()
        return ISOLATED if count >= 4 else WATCH if count >= 2 else NORMAL, lows, 0, 0
    if (waited + 1) % 3:
        return state, lows, waited + 1, passes
    if score < 0.85:
        return ISOLATED, lows, 0, 0
    return NEW if passes == 2 else (PROBING, lows, 0, passes + 1)


def change(review, state):
    fields = {"group": review.group, "agent": review.agent, "task": review.task, "state": state}
    return json.dumps(fields).encode()


class Meter:
    """Prints when the first record arrives, and says when the last has."""

    def __init__(self, records):
        self._records, self._seen = records, 0

    def done_after(self, records):
        if not self._seen:
            print(time.time(), flush=True)
        self._seen += records
        return self._seen >= self._records


def sickbay(meter):
    from sickbay.streams.processors import processors
    from sickbay.streams.worker import app, mender

    stop = threading.Event()
    folds = processors(SETTINGS, monitor=True)
    (health,) = (processor for processor in folds if processor.name == "health")
    fold = health.fold

    def metered(batch, load):
        last = meter.done_after(len(batch.values))
        folded = fold(batch, load)
        if last:
            stop.set()
        return folded

    health.fold = metered
    threading.Thread(target=mender.run, args=(SETTINGS, stop)).start()
    app.run(SETTINGS, stop, folds)


def materialiser(meter):
    from sickbay.replay.store.folder import Folder
    from sickbay.replay.store.materialiser import catch_up
    from sickbay.replay.store.tables import STORED
    from sickbay.streams import columns
    from sickbay.streams.log import open_log

    log = open_log(SETTINGS)
    folder = Folder.of(SETTINGS, log.identity)
    for topic in STORED:  # Like the others, it is timed without its start-up.
        columns.warm_up(topic)
    meter.done_after(1)
    catch_up(log, folder)
    print(time.time())
    log.close()


def quix(meter):
    from quixstreams import Application

    app = Application(
        broker_address=BROKER,
        consumer_group=PREFIX,
        auto_offset_reset="earliest",
        commit_interval=CHECKPOINT,
        state_dir=SETTINGS.data_dir / "quix",
        # By default librdkafka rests for a second whenever its queue has filled.
        consumer_extra_config={"fetch.queue.backoff.ms": 50},
        producer_extra_config={"acks": "all", "compression.type": "zstd", "linger.ms": 20},
        loglevel="ERROR",
    )

    def decide(value, state):
        review = REVIEWS.decode(value)
        before = tuple(state.get(review.agent, NEW))
        if (after := window(before, review.score)) != before:
            state.set(review.agent, after)
        if meter.done_after(1):
            app.stop()
        return (change(review, after[0]),) if after[0] != before[0] else ()

    changes = app.dataframe(app.topic(SOURCE, value_deserializer="bytes"))
    changes = changes.apply(decide, stateful=True, expand=True)
    changes.to_topic(app.topic(CHANGES, value_serializer="bytes"))
    gc.freeze()
    app.run()


def faust(meter):
    import faust
    from faust.contrib.asgi import faust_app_running

    async def main():
        app = faust.App(
            PREFIX,
            broker=SETTINGS.url,
            datadir=SETTINGS.data_dir / "faust",
            web_enabled=False,
            topic_partitions=SETTINGS.kafka.partitions,
            broker_commit_interval=CHECKPOINT,
            cython_optimizations=True,
            producer_linger=0.02,
            producer_max_batch_size=2**19,
            producer_compression_type="zstd",
            stream_recovery_delay=0,
        )
        table = app.Table("windows")
        changes = app.topic(CHANGES, value_serializer="raw")
        done = asyncio.Event()

        @app.agent(app.topic(SOURCE, key_type=bytes, value_type=bytes, value_serializer="raw"))
        async def decide(stream):
            async for value in stream:
                review = REVIEWS.decode(value)
                key = f"{review.group}/{review.agent}"
                before = table.get(key, NEW)
                if (after := window(before, review.score)) != before:
                    table[key] = after
                if after[0] != before[0]:
                    await changes.send(key=review.key.encode(), value=change(review, after[0]))
                if meter.done_after(1):
                    done.set()

        gc.freeze()
        async with faust_app_running(app):
            await done.wait()

    uvloop.run(main())


def aiokafka(meter):
    """A floor for any pydantic consumer: no changelog and no output."""
    from aiokafka import AIOKafkaConsumer

    async def main():
        table, last = {}, False
        options = {"group_id": PREFIX, "auto_offset_reset": "earliest", "enable_auto_commit": False}
        async with AIOKafkaConsumer(SOURCE, bootstrap_servers=BROKER, **options) as consumer:
            gc.freeze()
            while not last:
                for records in (await consumer.getmany(timeout_ms=1000, max_records=5000)).values():
                    last = meter.done_after(len(records))
                    for record in records:
                        review = REVIEWS.decode(record.value)
                        key = review.group, review.agent
                        table[key] = window(table.get(key, NEW), review.score)
            await consumer.commit()

    uvloop.run(main())


if __name__ == "__main__":
    contenders = {run.__name__: run for run in (sickbay, materialiser, quix, faust, aiokafka)}
    contenders[sys.argv[1]](Meter(int(sys.argv[2])))
