"""Events a second for one worker: sickbay beside Quix Streams, plain Faust and bare aiokafka.

Each drains the same prefilled records alone. Its time runs from its first record until its last
checkpoint is committed. All that run the window rule must write the same decisions.
"""

import json
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median

import rig

from sickbay.streams.log.scan import scan
from sickbay.streams.topics import DECISIONS, REVIEWS, Message, message

HEADLINE = ["window", "adaptive", "quix"]
REPEATED = [*HEADLINE, "materialiser"]
CONTENDERS = [*REPEATED, "faust", "aiokafka"]
# Plain Faust would take many minutes over all the records, so it drains their first part.
FAUST_EVENTS = 50_000


def race(url: str, name: str, records: list[Message]) -> tuple[float, set[tuple[str, ...]]]:
    """Returns events a second, and the changes of state."""
    ours = name in ("window", "adaptive")
    with rig.empty_log(url, HEALTH__DETECTOR=name if ours else "window") as log:
        log.append(records)
        script = Path(__file__).with_name("throughput_contenders.py")
        command = [sys.executable, script, "sickbay" if ours else name, str(len(records))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as contender:
            started = float(contender.stdout.readline())
            if name == "materialiser":
                ended = float(contender.stdout.readline())
            else:
                while True:
                    exited = contender.poll() is not None
                    if sum(log.progress(name, REVIEWS).values()) == len(records):
                        break
                    if exited:
                        sys.exit(f"{name} ended before it had committed every record")
                    time.sleep(0.05)
                ended = time.time()
        written = [json.loads(v) for b in scan(log, log.ends([DECISIONS])) for v in b.values]
    changes = {(c["group"], c["agent"], c["task"], c["state"]) for c in written if "state" in c}
    return len(records) / (ended - started), changes


def measure(url: str, agents: int, events: int, names: list[str], repeats: int) -> dict[str, int]:
    records = [message(review) for review in islice(rig.fleet(agents), events)]
    early = {(r.group, r.agent, r.task) for r in islice(rig.fleet(agents), FAUST_EVENTS)}
    rates: dict[str, list[float]] = {name: [] for name in names}
    changes = {}
    for repeat in range(repeats):
        for name in names:
            if name in REPEATED or not repeat:
                own = records[:FAUST_EVENTS] if name == "faust" else records
                rate, changes[name] = race(url, name, own)
                rates[name].append(rate)
                print(f"{agents:>6} agents  {name:<12} {rate:>9,.0f} events/s", flush=True)

    if expected := changes.get("window"):
        in_part = {change for change in expected if change[:3] in early}
        for name, wanted in (("quix", expected), ("faust", in_part)):
            if name in changes:
                if changes[name] != wanted:
                    sys.exit(
                        f"{name} and sickbay differ in {len(changes[name] ^ wanted)} decisions"
                    )
                print(f"{agents:>6} agents  {name} agrees on all {len(wanted):,} decisions")
    elif "window" in changes:
        sys.exit("sickbay decided nothing, so there is nothing to compare; add --events")
    return {name: round(median(own)) for name, own in rates.items()}


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--agents", type=int, nargs="+", default=[12, 10_000])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    with rig.broker(options.url) as url:
        results = {
            agents: measure(url, agents, options.events, options.only, options.repeats)
            for agents in options.agents
        }
    for agents, rates in results.items():
        print(f"{agents:>6} agents  medians: {rates}")
        for ours in (name for name in ("window", "adaptive") if name in rates):
            peers = (name for name in ("quix", "faust", "aiokafka") if name in rates)
            ratios = ", ".join(f"{rates[ours] / rates[name]:.1f} x {name}" for name in peers)
            print(f"{agents:>6} agents  {ours}: {ratios}")
    headline = {n: {k: own[k] for k in HEADLINE if k in own} for n, own in results.items()}
    print(json.dumps(headline))


if __name__ == "__main__":
    main()
