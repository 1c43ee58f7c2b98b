"""The time that the supervisor adds to a step, model calls aside.

The agent and its judge answer at once, so all the time of a call is the supervisor's. Steps come
`--rate` a second while the log's threads work beside them. Set SICKBAY_URL to measure on Kafka.
"""

import argparse
import asyncio
import statistics
import tempfile
import time

from sickbay.agents import Supervisor

STEPS_IN_A_RUN = 5
WARM_UP = 200


def cites_a_source(reply):
    return "[1]" in reply


def plain_role(bay, reply):
    def answer(question):
        return reply

    options = {"standby": answer, "rules": [cites_a_source, bool], "pure": True}
    protected = bay.role("plain", judge=lambda reply: 1, **options)(answer)

    async def call(question):
        protected(question)

    return call


def async_role(bay, reply):
    async def answer(question):
        return reply

    async def judge(reply):
        return 1

    options = {"standby": answer, "rules": [cites_a_source, bool], "pure": True}
    return bay.role("async", judge=judge, **options)(answer)


async def measure(bay, call, text, steps, rate):
    seconds = []
    for run in range(steps // STEPS_IN_A_RUN):
        with bay.run():
            for step in range(STEPS_IN_A_RUN):
                question = f"{run} {step} {text}"
                started = time.perf_counter()
                await call(question)
                seconds.append(time.perf_counter() - started)
                await asyncio.sleep(1 / rate)
    await bay.asettle()
    return seconds


async def main(steps, rate):
    print("role   input and output   median µs   mean µs   p99 µs")
    for kind in (plain_role, async_role):
        for size in (1_000, 100_000):
            text = "word " * (size // 5)
            with (
                tempfile.TemporaryDirectory() as folder,
                Supervisor("bench", data_dir=folder) as bay,
            ):
                call = kind(bay, "[1] " + text)
                await measure(bay, call, text, WARM_UP, rate)
                micros = [1e6 * each for each in await measure(bay, call, text, steps, rate)]
            median, mean = statistics.median(micros), statistics.mean(micros)
            p99 = statistics.quantiles(micros, n=100)[-1]
            name = kind.__name__.removesuffix("_role")
            print(f"{name:6} {size:10,} bytes {median:11.0f} {mean:9.0f} {p99:8.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=200)
    asyncio.run(main(**vars(parser.parse_args())))
