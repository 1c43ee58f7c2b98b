"""The Faust app: an agent and a table for each processor."""

import asyncio
import gc
import threading
from collections.abc import Sequence
from contextlib import closing, suppress

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from ..errors import LogUnavailable
from ..fold import Processor
from ..log.kafka import KafkaLog
from ..loops import new_event_loop
from ..outage import Outage
from ..processors import processors
from ..settings import Settings
from .driver import App
from .shell import Shell
from .watchdog import watch


def run(
    settings: Settings, stop: threading.Event, folds: Sequence[Processor] | None = None
) -> None:
    """Works until `stop` is set, even through an outage. Raises if a fold does or stalls."""
    with closing(KafkaLog(settings)) as log, asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(_work(settings, log, folds or processors(settings, monitor=True), stop))


async def _work(
    settings: Settings, log: KafkaLog, folds: Sequence[Processor], stop: threading.Event
) -> None:
    outage = Outage("State will be saved when it is back")

    async def commit() -> None:
        saved: dict[TopicPartition, int] = {}
        try:
            for shell in shells:
                for partition, position in (await shell.save()).items():
                    saved[partition] = min(position, saved.get(partition, position))
        except LogUnavailable as error:
            outage.failed(error)
        else:
            outage.over()
            await app.publish_progress(saved)

    app = App(log.connection, settings.kafka, commit)
    shells = [Shell(app, log, processor) for processor in folds]
    app.finalize()
    # Records come and go by the million, and the collector need not look at all this each time.
    gc.freeze()

    started = asyncio.ensure_future(app.start())
    minders = [asyncio.create_task(job) for job in (_refetch(shells), watch(app, log, shells))]
    failure = None
    while not (failure or stop.is_set()):
        await asyncio.sleep(0.1)
        errors = (task.exception() for task in (started, *minders) if task.done())
        failure = app.trouble() or next(filter(None, errors), None)
    for minder in minders:
        minder.cancel()
    with suppress(TimeoutError):
        await asyncio.wait_for(app.stop(), 2 * settings.kafka.timeout)
    if isinstance(failure, KafkaError):
        raise log.connection.explain(failure)
    if failure:
        raise failure


async def _refetch(shells: Sequence[Shell]) -> None:
    while True:
        await asyncio.sleep(1)
        for shell in shells:
            await shell.refetch()
