"""Prometheus metrics, worked out at each scrape. They describe the log, not this process."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..streams.errors import SickbayError
from ..streams.events.health import Route, State
from ..streams.topics import TOPICS
from .backend import Backend


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterable[Metric]:
        watch, routing = self._backend.watch, self._backend.routing
        if routing.caught_up.is_set():
            yield from _of_agents(routing.all())
        yield _gauge("cases_waiting", "Cases that need a person.", (), {(): watch.waiting})
        yield _gauge("kills_in_force", "Kills not yet lifted.", (), {(): len(watch.kills)})
        try:
            of_log = list(self._of_log())
        except SickbayError:
            of_log = []
        yield _gauge("log_up", "1 if the log answered this scrape.", (), {(): bool(of_log)})
        yield from of_log

    def _of_log(self) -> Iterator[Metric]:
        lags = {(name,): records for name, records in self._backend.watch.lags().items()}
        yield _gauge("consumer_lag", "Records yet to be read.", ("consumer",), lags)
        written = Counter[str]()
        for partition, end in self._backend.client.log.ends(TOPICS).items():
            written[partition.topic.name] += end
        records = CounterMetricFamily("sickbay_records", "Records written.", labels=["topic"])
        for topic, count in written.items():
            records.add_metric([topic], count)
        yield records


def _of_agents(routes: Sequence[Route]) -> Iterator[Metric]:
    counts = Counter((route.group, route.state) for route in routes)
    states = {
        (group, state): counts[group, state] for group, _ in counts for state in get_args(State)
    }
    yield _gauge("agents", "Agents in each state.", ("group", "state"), states)
    serving = {(route.group, route.agent): route.serving for route in routes}
    yield _gauge("agent_serving", "1 if the agent is in service.", ("group", "agent"), serving)


def _gauge(
    name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float]
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"sickbay_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
