"""The thread by which a process takes up runs and rollbacks that have fallen due."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from ...streams.errors import LogUnavailable
from ...streams.forks import ForkAware, in_background
from ...streams.outage import Outage, logger
from ..background import running_loop
from .hub import Brakes
from .rollbacks import announce, roll_back
from .tools import Tool
from .workflows import Workflow

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2.0
_RETRY_AFTER_ERROR_SECONDS = 60.0
_EXIT_SECONDS = 30.0
_MAX_JOBS = 16


class Watcher(ForkAware):
    """Starts with the first workflow or rollback code that is registered."""

    def __init__(self, brakes: Brakes) -> None:
        self._brakes = brakes
        self._workflows: dict[str, Workflow] = {}
        self._tools: dict[str, Tool] = {}
        self._reset()
        super().__init__()

    def _reset(self) -> None:
        self._jobs: dict[object, threading.Thread] = {}
        self._not_before: dict[object, float] = {}
        self._thread: threading.Thread | None = None
        self._closing = threading.Event()
        self.closed = threading.Event()

    def after_fork_in_child(self) -> None:
        was_running = self._thread and not self._closing.is_set()
        self._reset()
        if was_running:
            self._start()

    def add_workflow(self, workflow: Workflow) -> None:
        self._workflows[workflow.name] = workflow
        self._start()

    def add_rollback(self, tool: Tool) -> None:
        self._tools[tool.name] = tool
        announce(self._brakes, tool)
        self._start()

    def wait_for_run(self, run: str) -> None:
        """Until a resumption that has let go of the run has also logged its end."""
        for key, job in list(self._jobs.items()):
            if isinstance(key, tuple) and key[0] == run:
                job.join()

    def _start(self) -> None:
        self._brakes.registered()
        if not self._thread:
            self._brakes.client.before_close(self._close)
            self._thread = in_background("watcher", self._watch)

    def _close(self) -> None:
        """What has been taken up gets time to finish, or a person would have to ask what it did."""
        self._closing.set()
        blocks_its_jobs = self._brakes.loop and running_loop() is self._brakes.loop
        deadline = time.monotonic() + (0 if blocks_its_jobs else _EXIT_SECONDS)
        for job in list(self._jobs.values()):
            if job is not threading.current_thread():
                job.join(max(deadline - time.monotonic(), 0))
        self.closed.set()
        if self._thread:
            self._thread.join(1)

    def _watch(self) -> None:
        outage = Outage("Suspended runs and rollbacks wait")
        while not self.closed.is_set():
            try:
                self._brakes.keeper.renew()
                for key, job in self._due():
                    self._begin(key, job)
                outage.over()
            except Exception as error:
                if not self._closing.is_set():
                    outage.failed(error)
            self.closed.wait(outage.pause if outage.error else _POLL_SECONDS)

    def _due(self) -> Iterator[tuple[object, Callable[[], None]]]:
        brakes, ledger = self._brakes, self._brakes.inbox.ledger
        if self._workflows:
            brakes.keeper.refresh()
        holds = [hold for hold in brakes.keeper.unfinished() if hold.group == brakes.group]
        if holds or self._tools:
            ledger.refresh()
        for hold in holds:
            workflow = self._workflows.get(hold.workflow)
            if workflow and workflow.is_ready and workflow.is_due(hold):
                yield (hold.run, hold.journal, hold.turn), partial(workflow.resume, hold)
        for case in ledger.rollbacks_to_run() if self._tools else ():
            tool = self._tools.get(case.request.tool or "")
            if tool and case.request.group == brakes.group and brakes.has_loaded(tool.rollback):
                yield case.id, partial(roll_back, brakes, tool, case)

    def _begin(self, key: object, job: Callable[[], None]) -> None:
        now = time.monotonic()
        self._jobs = {key: thread for key, thread in self._jobs.items() if thread.is_alive()}
        for past in [key for key, when in list(self._not_before.items()) if when <= now]:
            del self._not_before[past]
        is_busy = key in self._jobs or key in self._not_before or len(self._jobs) >= _MAX_JOBS
        if is_busy or self._closing.is_set():
            return

        def work() -> None:
            pause = _RETRY_SECONDS
            try:
                job()
            except Exception as error:
                logger.warning("sickbay: this process cannot take up a run or rollback: %s", error)
                pause = (
                    _RETRY_SECONDS
                    if isinstance(error, LogUnavailable)
                    else _RETRY_AFTER_ERROR_SECONDS
                )
            self._not_before[key] = time.monotonic() + pause

        if thread := in_background("resume", work):
            self._jobs[key] = thread
