"""One source for each piece of arithmetic, run as Python on a trickle and compiled for a flood."""

import hashlib
import importlib
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# Interpreting this many rows takes about as long as loading numba and its cache.
WORTH_COMPILING = 20_000

_unregistered: list[Callable[..., Any]] = []
_compiling = threading.Lock()


def kernel(function: Function) -> Function:
    """Marks a function that compiled code calls. It must keep to what numba supports."""
    _unregistered.append(function)
    return function


class Loop:
    """A loop over rows that is compiled once this process has enough rows to repay it."""

    def __init__(self, function: Callable[..., Any], *, compiles: bool = True) -> None:
        self.interpreted = function
        self._compiles = compiles
        self._compiled: Callable[..., Any] | None = None
        self._rows = 0

    def for_rows(self, rows: int) -> Callable[..., Any]:
        self._rows += rows
        return self.compiled if self._rows >= WORTH_COMPILING else self.interpreted

    def insist(self) -> None:
        """Use the compiled loop from now on, however few the rows."""
        self._rows = WORTH_COMPILING

    @property
    def compiled(self) -> Callable[..., Any]:
        if self._compiled is None:
            with _compiling:
                self._compiled = _compile(self.interpreted) if self._compiles else self.interpreted
        return self._compiled


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    jit: Any = importlib.import_module("numba")
    extending: Any = importlib.import_module("numba.extending")
    while _unregistered:
        extending.register_jitable(error_model="numpy", forceinline=True)(_unregistered.pop())
    # Numba's cache notices edits to the loop's own file only, so the name carries the rest.
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
    return jit.njit(cache=True, nogil=True, error_model="numpy")(twin)


def _fingerprint(function: Callable[..., Any]) -> str:
    callees = [cell.cell_contents for cell in function.__closure__ or ()]
    files = sorted(Path(__file__).parent.rglob("*.py"))
    files += [Path(inspect.getfile(callee)) for callee in callees]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
