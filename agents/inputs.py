"""A role's parameters, and the arguments of one call."""

import copy
import hashlib
import inspect
import json
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from functools import cached_property, partial, wraps
from typing import Any, cast

from ..streams.errors import BadInput
from ..streams.payloads import snapshot
from .checks import name_of

Function = Callable[..., Any]

_RECEIVERS = ("self", "cls")
# For more, hashlib gives up the interpreter lock, which a busy thread then keeps for milliseconds.
_HASHED_AT_ONCE = 2047


class Parameters:
    def __init__(self, primary: Function, hidden: Collection[str]) -> None:
        self._name = name_of(primary)
        self._signature = inspect.signature(primary)
        self.names = list(self._signature.parameters)
        self.hidden = {*hidden, *self.names[:1]} if _is_method(self._signature) else {*hidden}
        kinds = {each.kind for each in self._signature.parameters.values()}
        self._is_simple = kinds <= {inspect.Parameter.POSITIONAL_OR_KEYWORD}
        if unknown := set(hidden) - set(self.names):
            raise BadInput(f"{self._name} has no parameter {min(unknown)} to hide")

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Inputs":
        """Raises `TypeError` for the wrong arguments, before any agent can be blamed."""
        if self._is_simple and len(args) == len(self.names) and not kwargs:
            # The usual call, for which `Signature.bind` would be a tenth of a step's cost.
            given: Any = dict(zip(self.names, args, strict=True))
            return Inputs(inspect.BoundArguments(self._signature, given), self.hidden)
        try:
            return Inputs(self._signature.bind(*args, **kwargs), self.hidden)
        except TypeError as error:
            raise TypeError(f"{self._name}() {error}") from None

    def bind_named(self, given: Mapping[str, Any]) -> "Inputs":
        """From arguments by name, of which the hidden ones may be missing."""
        try:
            return Inputs(self._signature.bind_partial(**given), self.hidden)
        except TypeError as error:
            raise TypeError(f"{self._name}() {error}") from None

    def of_canary(self, given: Mapping[str, Any]) -> "Inputs":
        if unknown := given.keys() - set(self.names):
            raise BadInput(f"a canary gives {min(unknown)}, which {self._name} does not take")
        bound = self._signature.bind_partial()
        bound.arguments.update(given)
        return Inputs(bound, self.hidden)

    def fit(self, function: Function) -> Function:
        """A standby or probe function, callable as the primary is."""
        if not callable(function):
            raise BadInput(f"a standby or a probe must be a function, not {function!r}")
        own = inspect.signature(function)
        required = [each for each in self._signature.parameters.values() if _is_required(each)]
        receiverless = _is_method(self._signature) and not _is_method(own)
        passed = required[1:] if receiverless else required
        try:
            own.bind(
                *(None for each in passed if each.kind != each.KEYWORD_ONLY),
                **{each.name: None for each in passed if each.kind == each.KEYWORD_ONLY},
            )
        except TypeError as error:
            raise BadInput(
                f"{name_of(function)} must take the same arguments as {self._name}: {error}"
            ) from None
        return _without_receiver(function) if receiverless else function


class Inputs:
    def __init__(self, bound: inspect.BoundArguments, hidden: Collection[str]) -> None:
        self._bound = bound
        self._hidden = hidden
        with_defaults = inspect.BoundArguments(bound.signature, bound.arguments.copy())
        if len(bound.arguments) < len(bound.signature.parameters):
            with_defaults.apply_defaults()
        self.arguments: Mapping[str, Any] = with_defaults.arguments
        self.shown = {name: each for name, each in self.arguments.items() if name not in hidden}
        self.json = snapshot(self.shown)
        """Taken at once, since the agent may change its arguments."""

    @cached_property
    def data(self) -> object:
        return json.loads(self.json)

    @property
    def digest(self) -> str | None:
        """Absent where equal text would not mean the same input."""
        if not self.shown or b" at 0x" in self.json:
            return None
        digest = hashlib.sha256()
        for start in range(0, len(self.json), _HASHED_AT_ONCE):
            digest.update(self.json[start : start + _HASHED_AT_ONCE])
        return digest.hexdigest()[:16]

    @property
    def reusable(self) -> bool:
        """An iterator or a file has nothing left for a second agent."""
        return not any(isinstance(each, Iterator | AsyncIterator) for each in self.shown.values())

    @property
    def receiver(self) -> object:
        signature = self._bound.signature
        first = next(iter(signature.parameters), "")
        return self.arguments.get(first) if _is_method(signature) else None

    def replaced(self, shown: Mapping[str, Any]) -> "Inputs":
        bound = inspect.BoundArguments(self._bound.signature, self._bound.arguments | dict(shown))
        return Inputs(bound, self._hidden)

    def applied_to(self, function: Function) -> Callable[[], Any]:
        """Passes by position where it can, so that a standby may name its parameters freely."""
        return partial(function, *self._bound.args, **self._bound.kwargs)

    def copy(self) -> "Inputs":
        """A copy that neither the caller nor the serving agent can change, nor it theirs."""
        bound = inspect.BoundArguments(self._bound.signature, self._bound.arguments.copy())
        for name in bound.arguments.keys() - set(self._hidden):
            bound.arguments[name] = _copy(bound.arguments[name])
        return Inputs(bound, self._hidden)


def _copy(value: Any) -> Any:
    """What cannot be copied, such as a connection, is shared. A container around it is not."""
    try:
        return copy.deepcopy(value)
    except Exception:
        kind = cast(Any, type(value))
        if kind is dict:
            return {key: _copy(each) for key, each in value.items()}
        return kind(_copy(each) for each in value) if type(value) in (list, tuple) else value


def _is_required(parameter: inspect.Parameter) -> bool:
    variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not variadic


def _is_method(signature: inspect.Signature) -> bool:
    return next(iter(signature.parameters), None) in _RECEIVERS


def _without_receiver(function: Function) -> Function:
    @wraps(function)
    def method(_receiver: object, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return method
