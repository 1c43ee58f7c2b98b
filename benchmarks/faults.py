"""Injects faults at random into agents, workers, the materialiser and a real broker.

Then no acknowledged review may be lost, each must be in DuckDB once, and the decisions must equal
one offline fold of the log. The seed fixes the faults and their order, not the machine's timing.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import faults_audit as audit
import psutil
import rig

from sickbay.streams.errors import BadInput, LogUnavailable
from sickbay.streams.events.health import Review
from sickbay.streams.log import Log
from sickbay.streams.log.scan import scan
from sickbay.streams.topics import REVIEWS, Message, message

AGENTS = 120
GROUPS = rig.group_names(AGENTS)
SESSION_SECONDS = 2
YEAR = 365 * 86_400


class Cast:
    """The running processes. Like an init system, it replaces any that ends."""

    def __init__(self, rate: int, blind: bool, folder: Path) -> None:
        self.acknowledged: dict[int, int] = {}
        self.errors = folder / "errors"
        self.places = dict.fromkeys(["agent 1", "agent 2", "worker 1", "worker 2", "materialiser"])
        self._options = [f"--agents={AGENTS}", f"--rate={rate // 2}", f"--blind={blind:d}"]
        self._started: list[subprocess.Popen] = []

    def fill(self, skew: int = 0) -> None:
        for place, process in self.places.items():
            if not process or process.poll() is not None:
                self.places[place] = self.start(place.split()[0], skew)

    def start(self, role: str, skew: int = 0) -> subprocess.Popen:
        life = len(self._started)
        script = Path(__file__).with_name("faults_actors.py")
        with self.errors.open("a") as errors:
            process = subprocess.Popen(
                [sys.executable, script, role, f"--life={life}", f"--skew={skew}", *self._options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if role == "agent" else subprocess.DEVNULL,
                stderr=errors,
            )
        self._started.append(process)
        if role == "agent":
            threading.Thread(target=self._listen, args=(process, life), daemon=True).start()
        return process

    def playing(self, *roles: str) -> list[subprocess.Popen]:
        return [process for place, process in self.places.items() if place.startswith(roles)]

    def gave_up(self) -> int:
        """How many ended by themselves, as one does that starts while the broker is down."""
        return sum((process.poll() or 0) > 0 for process in self._started)

    def kill_all(self) -> None:
        for process in self._started:
            process.kill()
            process.wait()

    def _listen(self, agent: subprocess.Popen, life: int) -> None:
        for line in agent.stdout:
            self.acknowledged[life] = int(line)


class Faults:
    """Each public method is one kind of fault."""

    def __init__(self, broker: rig.Broker, log: Log, cast: Cast, chance: random.Random) -> None:
        self._broker, self._log, self._cast, self._chance = broker, log, cast, chance

    def kill_worker(self) -> None:
        self._kill("worker")

    def kill_materialiser(self) -> None:
        self._kill("materialiser")

    def kill_agent(self) -> None:
        self._kill("agent")

    def rebalance(self) -> None:
        worker = self._pick("worker")
        worker.terminate()
        worker.wait()

    def restart_broker(self) -> None:
        self._broker.restart()

    def freeze_worker(self) -> None:
        """It wakes after the other has taken its partitions and saved newer state."""
        self._until(lambda: rig.members(self._log) == 2)
        worker = self._pick("worker")
        worker.send_signal(signal.SIGSTOP)
        ends = self._log.ends([REVIEWS])
        self._until(lambda: rig.members(self._log) == 1)
        self._until(
            lambda: all(at >= ends[p] for p, at in self._log.progress("health", REVIEWS).items())
        )
        worker.send_signal(signal.SIGCONT)

    def full_disk(self) -> None:
        """For a while no file of theirs can grow, which fails the same writes as a full disk."""
        victims = [psutil.Process(p.pid) for p in self._cast.playing("materialiser", "agent")]
        for size in (0, psutil.RLIM_INFINITY):
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
            time.sleep(0 if size else 1.5)

    def wrong_clock(self) -> None:
        self._kill("agent", "worker")
        self._cast.fill(skew=self._chance.choice([-YEAR, -3600, 3600, YEAR]))

    def duplicate_records(self) -> None:
        ends = self._log.ends([REVIEWS])
        recent = {partition: max(0, end - 300) for partition, end in ends.items()}
        copies = [
            Message(REVIEWS, key, value)
            for batch in scan(self._log, ends, recent)
            for key, value in zip(batch.keys, batch.values, strict=True)
            if value and b'"seq"' in value
        ]
        self._log.append(copies)

    def late_record(self) -> None:
        long_ago = datetime(2020, 1, 1, tzinfo=UTC)
        late = Review(group=self._group(), agent="agent-3", score=0, epoch=0, time=long_ago)
        self._log.append([message(late)])

    def malformed_records(self) -> None:
        group = self._group()
        good = Review(group=group, agent="agent-1", score=0.5).encode()
        bad = [None, good[:30], good + good, good.replace(b"0.5", b"NaN"), b"\xff\xfe", b"[" * 999]
        self._log.append([Message(REVIEWS, group.encode(), value) for value in bad])

    def oversized_records(self) -> None:
        """The broker takes the first, for the worker to refuse, and refuses the second."""
        group = self._group()
        huge = Review(group=group, agent="x").encode().replace(b'"x"', b'"%s"' % (b"x" * 2**22))
        self._log.append([Message(REVIEWS, group.encode(), huge)])
        with suppress(BadInput):
            self._log.append([Message(REVIEWS, group.encode(), os.urandom(17 * 2**20))])

    def _until(self, condition: Callable[[], bool]) -> None:
        def holds() -> bool:
            self._cast.fill()
            time.sleep(0.05)
            try:
                return condition()
            except LogUnavailable:  # A broker that has just started has no coordinator yet.
                return False

        rig.until(holds, 120)

    def _group(self) -> str:
        return self._chance.choice(GROUPS)

    def _pick(self, *roles: str) -> subprocess.Popen:
        return self._chance.choice(self._cast.playing(*roles))

    def _kill(self, *roles: str) -> None:
        victim = self._pick(*roles)
        victim.kill()
        victim.wait()


KINDS = [name for name in vars(Faults) if not name.startswith("_")]


def inject(broker: rig.Broker, log: Log, cast: Cast, options: argparse.Namespace) -> None:
    chance = random.Random(options.seed)
    faults = Faults(broker, log, cast, chance)
    plan = (options.only * options.faults)[: options.faults]
    chance.shuffle(plan)
    cast.fill()
    rig.decided(log, GROUPS)
    for number, kind in enumerate(plan, 1):
        # Faults are spread over the events, so each waits for its share of them.
        share = options.events * number // len(plan)
        rig.until(lambda share=share: cast.fill() or sum(cast.acknowledged.values()) >= share, 300)
        time.sleep(chance.uniform(0, options.pause))
        print(f"{number:>4} {kind:<18} {sum(cast.acknowledged.values()):>9,} events", flush=True)
        getattr(faults, kind)()
        cast.fill()

    for agent in cast.playing("agent"):
        agent.stdin.close()
        agent.wait()
    cast.places = {place: p for place, p in cast.places.items() if not place.startswith("agent")}
    cast.fill()
    rig.decided(log, GROUPS)
    print(f"{sum(cast.acknowledged.values()):,} acknowledged events; faults: {dict(Counter(plan))}")
    print(f"{cast.gave_up()} processes ended by themselves, and were replaced")


def inspect(log: Log, cast: Cast, blind: bool) -> list[str]:
    expected = audit.offline_fold(log)
    if not blind:
        with suppress(AssertionError):  # A stale route is mended within seconds.
            rig.until(lambda: not any(audit.check_routes(expected)), 40)
    # The store must be filled by the mistreated materialiser, not by this process.
    rig.until(lambda: cast.fill() or not rig.store_lag(), 120)
    errors = cast.errors.read_text()
    return [
        *audit.check_messages(log, expected),
        *audit.check_routes(expected),
        *audit.check_store(cast.acknowledged, expected),
        *([f"a process crashed:\n{errors[-6000:]}"] if "Traceback" in errors else []),
    ]


def run(broker: rig.Broker, options: argparse.Namespace) -> list[str]:
    """Returns what went wrong."""
    settings = {
        "HEALTH__DETECTOR": options.detector,
        "KAFKA__SESSION_SECONDS": str(SESSION_SECONDS),
        "KAFKA__CHECKPOINT_SECONDS": "1",
    }
    with tempfile.TemporaryDirectory() as folder, rig.empty_log(broker.url, **settings) as log:
        cast = Cast(options.rate, options.without_repeat_checks, Path(folder))
        try:
            inject(broker, log, cast, options)
            return inspect(log, cast, options.without_repeat_checks)
        finally:
            cast.kill_all()


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=204)
    parser.add_argument("--events", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--rate", type=int, default=2000, help="events a second")
    parser.add_argument("--pause", type=float, default=1, help="most seconds added between faults")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--detector", default="adaptive")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--without-repeat-checks", action="store_true", help="the suite must fail")
    return parser


def main() -> None:
    options = parser().parse_args()
    with rig.own_broker() as broker:
        findings = run(broker, options)
    print(*findings or ["Nothing lost, nothing twice, and the same decisions."], sep="\n")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
