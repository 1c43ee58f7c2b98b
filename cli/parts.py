"""The parts of `sickbay up`. Each has a process, so that none holds up another's interpreter."""

import importlib
import logging
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..streams.settings import Settings

Service = Callable[["Settings", threading.Event], None]
"""Works until the event is set."""

_STOP_SECONDS = 20


class Part(StrEnum):
    WORKER = "worker"
    MATERIALISER = "materialiser"
    CHORES = "chores"
    CONSOLE = "console"


def services(part: Part, settings: "Settings") -> list[Service]:
    on_kafka = ["streams.worker.app", "streams.worker.mender"]
    modules = {
        Part.WORKER: on_kafka if settings.url else ["streams.embedded"],
        Part.MATERIALISER: ["replay.store.materialiser", "replay.retention"],
        Part.CHORES: ["streams.brakes.ticker", "streams.alerts.sender"],
        Part.CONSOLE: ["console.server"],
    }
    return [importlib.import_module(f"..{name}", __package__).run for name in modules[part]]


def run_parts(parts: Sequence[Part], settings: "Settings") -> None:
    """Returns after SIGTERM or Ctrl-C. If a part fails, it stops the others and raises."""
    stop = _stop_on_signals()
    if len(parts) == 1:
        _run_part(parts[0], settings, stop)
    else:
        _run_processes(parts, settings, stop)


def _run_part(part: Part, settings: "Settings", stop: threading.Event) -> None:
    logging.basicConfig(format=f"%(asctime)s {part}: %(message)s")
    logging.getLogger("aiokafka").propagate = False
    failures: list[BaseException] = []

    def serve(service: Service) -> None:
        try:
            service(settings, stop)
        except BaseException as error:
            failures.append(error)
            stop.set()

    threads = [
        threading.Thread(target=serve, args=(service,), daemon=True)
        for service in services(part, settings)
    ]
    for thread in threads:
        thread.start()
    while not stop.wait(0.2):
        pass
    for thread in threads:
        thread.join(_STOP_SECONDS)
    if failures:
        raise failures[0]


def _run_processes(parts: Sequence[Part], settings: "Settings", stop: threading.Event) -> None:
    import multiprocessing
    from multiprocessing.connection import wait

    from ..streams.errors import SickbayError

    context = multiprocessing.get_context("spawn")
    reasons: Any = context.SimpleQueue()
    children = [
        context.Process(target=_child, args=(part, settings, reasons), name=part) for part in parts
    ]
    for child in children:
        child.start()
    while not stop.is_set() and not wait([child.sentinel for child in children], 0.2):
        pass
    ended = [] if stop.is_set() else wait([child.sentinel for child in children], 0)
    for child in children:
        child.terminate()
    for child in children:
        child.join(_STOP_SECONDS)
        child.kill()
    if not reasons.empty():
        raise SickbayError(reasons.get())
    for child in children:
        if child.sentinel in ended:
            raise SickbayError(f"the {child.name} ended with code {child.exitcode}; all is stopped")


def _child(part: Part, settings: "Settings", reasons: Any) -> None:
    import multiprocessing

    from ..streams.errors import SickbayError

    stop = _stop_on_signals()

    def stop_when_orphaned() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        stop.set()

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    try:
        _run_part(part, settings, stop)
    except (SickbayError, OSError) as error:
        reasons.put(str(error))
        sys.exit(1)


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        # A handler interrupts the main thread, which may hold the event's lock.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGINT, on_signal)
    signal.signal(signal.SIGTERM, on_signal)
    return stop
