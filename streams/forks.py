"""Keeps a fork from copying work that is half done.

A child gets its parent's memory but only one of its threads, so a lock that another thread held,
Python's import locks included, stays locked for ever. Threads therefore do such work inside
`unforked()`, and a fork waits until none is.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager

_PATIENCE = 10.0


class ForkAware:
    """Is told about forks for as long as it lives."""

    def __init__(self) -> None:
        _aware[id(self)] = self

    def before_fork(self) -> None:
        """Called once no thread is inside `unforked()`."""

    def after_fork_in_child(self) -> None:
        pass


class _Thread(threading.local):
    def __init__(self) -> None:
        self.gate = threading.RLock()
        with _registry:
            _gates.add(self.gate)


_registry = threading.RLock()
_aware: weakref.WeakValueDictionary[int, ForkAware] = weakref.WeakValueDictionary()
_gates: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_closed: "list[threading.RLock]" = []
_thread = _Thread()


def unforked() -> AbstractContextManager[bool]:
    """Enter this before taking any lock that a child will need."""
    return _thread.gate


def in_background(name: str, work: Callable[[], object]) -> threading.Thread | None:
    """Starts a daemon thread, unless the interpreter is exiting and refuses to."""
    thread = threading.Thread(target=work, name=f"sickbay-{name}", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def _living() -> list[ForkAware]:
    return [aware for ref in _aware.valuerefs() if (aware := ref()) is not None]


def _before() -> None:
    _registry.acquire()
    _closed.extend(gate for gate in list(_gates) if gate.acquire(timeout=_PATIENCE))
    for aware in _living():
        aware.before_fork()


def _after() -> None:
    while _closed:
        _closed.pop().release()
    _registry.release()


def _after_in_child() -> None:
    _after()
    for aware in _living():
        aware.after_fork_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after_in_child)
