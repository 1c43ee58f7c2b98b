"""Jobs beside the request path, bounded in number and in rate."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..streams.client import EXIT_SECONDS, Client
from ..streams.errors import SickbayError
from ..streams.forks import ForkAware
from ..streams.outage import logger
from ..streams.settings.review import ReviewSettings
from .calling import Caller, drive
from .threads import in_thread

Job = Callable[[Caller], Coroutine[Any, Any, None]]


@dataclass
class _Budget:
    """A token bucket that holds an hour's worth."""

    tokens: float
    refilled: float
    running: int = 0

    def take(self, settings: ReviewSettings) -> bool:
        now, hourly = time.monotonic(), settings.shadows_per_hour
        self.tokens = min(hourly, self.tokens + (now - self.refilled) * hourly / 3600)
        self.refilled = now
        if self.tokens < 1 or self.running >= settings.shadows_at_once:
            return False
        self.tokens -= 1
        self.running += 1
        return True


class Background(ForkAware):
    """An async role's jobs run on its event loop, to which its clients may be bound."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._lock = threading.Lock()
        self._budgets: dict[str, _Budget] = {}
        self._jobs: dict[Future[None], asyncio.Task[None] | None] = {}

    async def start(
        self,
        account: str,
        settings: ReviewSettings,
        job: Job,
        caller: Caller,
        *,
        outlive_loop: bool = False,
    ) -> None:
        """Leaves the job out if the account's budget is spent."""
        if settings.simulation:
            await job(caller)
            return
        done = Future[None]()
        done.set_running_or_notify_cancel()
        with self._lock:
            fresh = _Budget(settings.shadows_per_hour, time.monotonic())
            budget = self._budgets.setdefault(account, fresh)
            if not budget.take(settings):
                return
            self._jobs[done] = None
        self._client.before_close(self._wait_for_threads)

        def finish(outcome: Future[None] | asyncio.Task[None]) -> None:
            if not outcome.cancelled() and (error := outcome.exception()):
                logger.warning("sickbay: a shadow of %s was cut short: %r", account, error)
            with self._lock:
                budget.running -= 1
                self._jobs.pop(done, None)
            done.set_result(None)

        def finish_or_move(task: asyncio.Task[None]) -> None:
            if task.cancelled() and outlive_loop:
                self._jobs[done] = None
                in_thread(lambda: asyncio.run(job(caller))).add_done_callback(finish)
            else:
                finish(task)

        if caller.asynchronous:
            self._jobs[done] = task = asyncio.create_task(job(caller))
            task.add_done_callback(finish_or_move)
        else:
            in_thread(partial(drive, job(caller))).add_done_callback(finish)

    def wait(self, timeout: float) -> bool:
        """Whether the jobs begun so far have ended."""
        with self._lock:
            jobs = dict(self._jobs)
        if (loop := running_loop()) and any(t and t.get_loop() is loop for t in jobs.values()):
            raise SickbayError("this would block the probes' event loop; use await bay.asettle()")
        return not wait(jobs, timeout).not_done

    def _wait_for_threads(self) -> None:
        with self._lock:
            jobs = [done for done, task in self._jobs.items() if task is None]
        wait(jobs, EXIT_SECONDS)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
