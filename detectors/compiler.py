"""One source for each piece of arithmetic, run as Python on a trickle and compiled for a flood."""

import hashlib
import importlib
import inspect
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# Interpreting this many rows takes about as long as loading numba and its cache.
WORTH_COMPILING = 20_000

_unregistered: list[Callable[..., Any]] = []
_compiling = threading.Lock()
_aside = ContextVar[Callable[[Callable[[], None]], None] | None]("aside", default=None)


def kernel(function: Function) -> Function:
    """Marks a function that compiled code calls. It must keep to what numba supports."""
    _unregistered.append(function)
    return function


@contextmanager
def compiling_aside(start: Callable[[Callable[[], None]], None]) -> Generator[None]:
    """For code that must not stall: `start` is handed each compilation, to run on a thread."""
    token = _aside.set(start)
    try:
        yield
    finally:
        _aside.reset(token)


class Loop:
    """A loop over rows that is compiled once this process has enough rows to repay it."""

    def __init__(
        self, function: Callable[..., Any], *, compiles: bool = True, allocates: bool = False
    ) -> None:
        self.interpreted = function
        self._compiles, self._allocates = compiles, allocates
        self._compiled: Any = None
        self._rows = 0
        self._set_aside = False

    def for_rows(self, rows: int) -> Callable[..., Any]:
        self._rows += rows
        if self._rows < WORTH_COMPILING or not self._compiles:
            return self.interpreted
        if self._compiled and self._compiled.overloads:
            return self._compiled
        return self._meanwhile if _aside.get() else self.compiled

    def _meanwhile(self, *arguments: Any) -> Any:
        def compile_for_them() -> None:
            loop: Any = self.compiled
            loop.compile(tuple(loop.typeof_pyval(argument) for argument in arguments))

        if (start := _aside.get()) and not self._set_aside:
            self._set_aside = True
            start(compile_for_them)
        return self.interpreted(*arguments)

    def insist(self) -> None:
        """Use the compiled loop from now on, however few the rows."""
        self._rows = WORTH_COMPILING

    @property
    def compiled(self) -> Callable[..., Any]:
        if not self._compiles:
            return self.interpreted
        with _compiling:
            self._compiled = self._compiled or _compile(self.interpreted, self._allocates)
        return self._compiled


def _compile(function: Callable[..., Any], allocates: bool) -> Callable[..., Any]:
    jit: Any = importlib.import_module("numba")
    extending: Any = importlib.import_module("numba.extending")
    while _unregistered:
        extending.register_jitable(error_model="numpy", forceinline=True)(_unregistered.pop())
    # Numba's cache notices edits to the loop's own file only, so the name carries the rest.
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
    # Code that makes no arrays needs no reference counts, which can be most of its cost.
    return jit.njit(cache=True, nogil=True, error_model="numpy", _nrt=allocates)(twin)


def _fingerprint(function: Callable[..., Any]) -> str:
    callees = [cell.cell_contents for cell in function.__closure__ or ()]
    files = sorted(Path(__file__).parent.rglob("*.py"))
    files += [Path(inspect.getfile(callee)) for callee in callees]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
