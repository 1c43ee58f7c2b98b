"""The processors that every shell runs."""

from .alerts.counts import AlertCounter
from .audit.chain import AUDITED, Sealer
from .brakes.budgets import BudgetProcessor
from .brakes.inbox import InboxProcessor
from .brakes.staleness import StalenessProcessor
from .fold import Processor
from .health.processor import HealthProcessor
from .settings import Settings


def processors(settings: Settings, *, monitor: bool) -> list[Processor]:
    """A `monitor` is a process of its own: it compiles the detectors and imposes its settings."""
    return [
        HealthProcessor(settings, monitor=monitor),
        InboxProcessor(settings),
        BudgetProcessor(),
        StalenessProcessor(),
        AlertCounter(settings.alerts),
        *(Sealer(settings, topic) for topic in AUDITED),
    ]
