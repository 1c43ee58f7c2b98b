"""A tool as its author declared it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from ...detectors.loops import Kind
from ...streams.errors import BadInput
from ..checks import FLAG, name_of, refuse_wrong_options
from ..context import as_name
from ..inputs import Function, Parameters
from ..role import is_kind, listed

Impact = Literal["low", "medium", "high", "critical"]


@dataclass(frozen=True)
class Effect:
    """A finished call, as its rollback code gets it."""

    run: str
    arguments: Mapping[str, Any]
    result: Any


class ToolOptions(TypedDict, total=False):
    impact: Impact
    """High if it is left out."""
    irreversible: bool
    """It sends, deletes, pays, or changes permissions or a schedule. So it is at least high."""
    rollback: Callable[..., Any] | None
    """Called as `rollback(effect, dry_run=...)`. A critical tool must have one."""
    polling: bool
    """It is meant to be called again and again while something else goes on."""
    resource: str
    """The parameter that names what the tool acts on. By default those named `id` or `*_id`."""
    hidden: str | Sequence[str]
    """Parameters that are not input, such as a connection: never logged, shown or compared."""


class Tool:
    def __init__(self, name: str | None, function: Function, options: ToolOptions) -> None:
        self.name = as_name(name or name_of(function), "a tool's name")
        self.function = function
        self.parameters = Parameters(function, listed(options.get("hidden")))
        self.asynchronous = is_kind(function, inspect.iscoroutinefunction)
        self.rollback = options.get("rollback")
        self.irreversible = options.get("irreversible", False)
        self.impact: Impact = options.get("impact", "high")
        self._refuse_mistakes(options)
        if self.irreversible and self.impact != "critical":
            self.impact = "high"
        self.needs_approval = self.impact in ("high", "critical")
        self.kind: Kind = "read" if self.impact == "low" else "write"
        if options.get("polling"):
            self.kind = "poll"
        ids = [each for each in self.parameters.names if each == "id" or each.endswith("_id")]
        self.resource = listed(options.get("resource")) or ids

    def _refuse_mistakes(self, options: ToolOptions) -> None:
        kinds = {"irreversible": FLAG, "polling": FLAG}
        refuse_wrong_options(options, ToolOptions, kinds, f"the tool {self.name}")
        if self.impact not in get_args(Impact):
            raise BadInput(f"the impact of {self.name} must be low, medium, high or critical")
        if is_kind(self.function, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
            raise BadInput(f"{self.name} is a generator, which would act after its guards have run")
        if "resource" in options and options["resource"] not in self.parameters.names:
            raise BadInput(f"{self.name} has no parameter {options['resource']}")
        if self.impact == "critical" and not self.rollback:
            raise BadInput(f"{self.name} is critical, so it needs rollback=")
        if self.rollback and self.impact == "low" and not self.irreversible:
            raise BadInput(f"{self.name} has something to roll back, so its impact is not low")
        # By name, since code that swallowed the flag would turn a dry run into a real one.
        takes = inspect.signature(self.rollback).parameters if callable(self.rollback) else ()
        if self.rollback and "dry_run" not in list(takes)[1:]:
            raise BadInput(f"the rollback code of {self.name} must take (effect, dry_run)")
