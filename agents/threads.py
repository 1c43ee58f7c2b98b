"""Threads for users' plain functions.

Unlike a pool's, they are unlimited and are daemons, since a call that hangs must hold up neither
other calls nor the process's exit. A few are kept, since starting one costs as much as a step.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Job = tuple[Context, Callable[[], Any], Future[Any]]

_KEPT = 8
_idle: list[SimpleQueue[Job]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_thread(function: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue[Job]()
        threading.Thread(target=_work, args=[jobs], name="sickbay-call", daemon=True).start()
    jobs.put((copy_context(), function, outcome))
    return outcome


def _work(jobs: SimpleQueue[Job]) -> None:
    while True:
        _run(*jobs.get())
        if len(_idle) >= _KEPT:
            return
        _idle.append(jobs)


def _run(context: Context, function: Callable[[], T], outcome: Future[T]) -> None:
    try:
        outcome.set_result(context.run(function))
    except BaseException as error:
        outcome.set_exception(error)
