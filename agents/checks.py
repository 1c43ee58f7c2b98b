"""Rules and judge functions, which take the output and any of the role's parameters by name."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from ..streams.errors import BadInput

Kind = tuple[Any, str]
"""What an option must be an instance of, and that in words."""

FLAG: Kind = bool, "True or False"
FUNCTION: Kind = Callable, "a function"

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def refuse_wrong_options(
    options: Mapping[str, object], declared: type, kinds: Mapping[str, Kind], of: str
) -> None:
    """`pure="false"` is true, and other slips would show only in the middle of a request."""
    known = declared.__annotations__
    if unknown := options.keys() - known.keys():
        raise BadInput(f"{of} has no option {min(unknown)}; choose from {', '.join(known)}")
    for name, (kind, wanted) in kinds.items():
        if name in options and not isinstance(options[name], kind):
            raise BadInput(f"{name} of {of} must be {wanted}, not {options[name]!r}")


class Check:
    """The parameter that the role does not have gets the output; if there is none, the first."""

    def __init__(self, function: Callable[..., Any], role_parameters: Collection[str]) -> None:
        if not callable(function):
            raise BadInput(f"a rule or a judge must be a function, not {function!r}")
        self.function = function
        self.name = name_of(function)
        parameters = _parameters(function)
        required = [each.name for each in parameters if each.default is each.empty]
        unknown = [name for name in required if name not in role_parameters]
        if len(unknown) > 1:
            raise BadInput(
                f"{self.name} takes {' and '.join(unknown)}, but only one can be the output; "
                f"name the others after the role's parameters ({', '.join(role_parameters)})"
            )
        names = [each.name for each in parameters]
        output = (unknown or names or [None])[0]
        self._output_keyword = output if names and output != names[0] else None
        self._wanted = [name for name in names if name in role_parameters and name != output]

    def bind(self, output: object, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        wanted = {name: arguments[name] for name in self._wanted}
        if self._output_keyword:
            return partial(self.function, **wanted, **{self._output_keyword: output})
        return partial(self.function, output, **wanted)


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A builtin such as `bool` has no signature.
        return []
    return [each for each in parameters if each.kind not in _VARIADIC]
