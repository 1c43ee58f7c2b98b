"""Fills a new store with simulated events at millions a second, for benchmarks of its readers.

    python benchmarks/fill_store.py FOLDER --events 10000000 --agents 1000 [--only-reviews]

The rows go straight into segments and never through the log, so the store cannot be rebuilt. Point
SICKBAY_DATA_DIR at FOLDER to read it. Groups have ten agents, and a run is one step by each.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sickbay.replay.store import segments, tables
from sickbay.replay.store.compaction import FULL_ROWS
from sickbay.replay.store.folder import Folder
from sickbay.streams.columns import schema
from sickbay.streams.events.base import Event
from sickbay.streams.events.brakes import GuardStop
from sickbay.streams.events.health import Review
from sickbay.streams.events.runs import ModelCall, Output, RunFinished, RunStarted, ToolCall
from sickbay.streams.log import Partition, open_log
from sickbay.streams.settings import Settings, load_settings
from sickbay.streams.topics import GUARDS, OUTPUTS, REVIEWS

GROUP = 10
EVENTS_A_RUN = 3 * GROUP + 3
DAYS = 30


def fill(settings: Settings, events: int, agents: int, *, only_reviews: bool = False) -> int:
    """Spreads about that many events over the last 30 days, and returns their exact number."""
    runs = events // (GROUP if only_reviews else EVENTS_A_RUN)
    with closing(open_log(settings)) as log:
        folder = Folder.of(settings, log.identity)
    rng = np.random.default_rng(1)
    now = time.time_ns() // 10**6
    count = 0
    with folder.lease("write"):
        if folder.manifest().segments:
            raise SystemExit(f"{settings.data_dir} has events already; name a new folder")
        for first in range(0, runs, FULL_ROWS // GROUP):
            run = np.arange(first, min(runs, first + FULL_ROWS // GROUP))
            moment = now - ((runs - run) * (DAYS * 86_400_000 / runs)).astype(np.int64)
            manifest = folder.manifest()
            for topic, model, rows in _events(run, moment, max(1, agents // GROUP), rng):
                parts = [(Partition(topic, 0), rows)]
                manifest = segments.append(folder, manifest, tables.name_of(model), parts)
                count += len(rows)
                if only_reviews:
                    break
            folder.publish(manifest)
    return count


def _events(run, moment, groups: int, rng) -> Iterator[tuple]:
    each = {"group": _named("group", run % groups), "run": _named("run", run), "appended": moment}
    whole = pa.table(each | {"time": moment * 1000})
    steps = whole.take(np.repeat(np.arange(len(run)), GROUP))
    step = np.tile(np.arange(GROUP), len(run))
    number = np.repeat(run, GROUP)
    agent = _named("agent", step)
    # Each group's first agent is degraded in one stretch of 50 tasks in 1,000.
    degraded = (step == 0) & (number // groups % 1000 >= 950)
    score = np.where(rng.random(len(step)) < np.where(degraded, 0.6, 0.02), 0.5, 1.0)
    by_agent = {"agent": agent, "role": agent, "step": step}

    def rows(
        model: type[Event], base: pa.Table, offset, /, **given
    ) -> tuple[type[Event], pa.Table]:
        given = {name: base[name] for name in base.column_names} | {"offset": offset} | given
        return model, _table(model, len(base), given)

    yield (
        REVIEWS,
        *rows(Review, steps, number * GROUP + step, **by_agent, task=steps["run"], score=score),
    )
    at = number * EVENTS_A_RUN + 1 + 2 * step
    yield OUTPUTS, *rows(RunStarted, whole, run * EVENTS_A_RUN)
    yield OUTPUTS, *rows(
        ModelCall, steps, at, **by_agent, model="simulated", simulated=True, input_tokens=400,
        output_tokens=80, cost=rng.random(len(step)) / 500, seconds=0.8,
    )  # fmt: skip
    yield (
        OUTPUTS,
        *rows(Output, steps, at + 1, **by_agent, used=True, failed=score < 1, seconds=1.0),
    )
    last = (run + 1) * EVENTS_A_RUN - 1
    yield OUTPUTS, *rows(
        ToolCall, whole, last - 1, call=whole["run"], tool="search", impact="low",
        status="succeeded",
    )  # fmt: skip
    stopped = run % 97 == 0
    status = np.where(stopped, "loop_detected", "succeeded")
    yield OUTPUTS, *rows(RunFinished, whole, last, status=status)
    if stopped.any():
        yield GUARDS, *rows(
            GuardStop, whole.filter(stopped), run[stopped], reason="loop_detected", tool="search",
            message="search was called 3 times in a row with the same arguments",
        )  # fmt: skip


def _named(prefix: str, numbers) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")


def _table(model: type[Event], count: int, given: dict) -> pa.Table:
    defaults = {name: field.default for name, field in model.model_fields.items()}
    columns = []
    for field in schema(model):
        value = (defaults | given)[field.name]
        if isinstance(value, np.ndarray):
            value = pa.array(value)
        elif not isinstance(value, pa.Array | pa.ChunkedArray):
            value = pa.repeat(pa.scalar(value, field.type), count)
        columns.append(value.cast(field.type))
    return pa.table(columns, schema(model))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--only-reviews", action="store_true")
    arguments = parser.parse_args()
    settings = load_settings(data_dir=arguments.folder, url=None)
    print(fill(settings, arguments.events, arguments.agents, only_reviews=arguments.only_reviews))
