"""The part of the supervisor that declares tools and workflows."""

import asyncio
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Any, TypeVar, Unpack, cast, overload

from ...streams.brakes.cases import Case
from ...streams.errors import BadInput, SickbayError
from ..calling import ASYNC, BLOCKING, Caller, drive
from ..context import Run, as_name, current_run, current_step
from ..inputs import Function
from ..link import Link
from .approval import Approval
from .leash import Cost
from .metering import spending_on_record
from .rollbacks import exercise
from .tool_use import ToolUse
from .tools import Effect, Tool, ToolOptions
from .watcher import Watcher
from .workflows import Workflow

F = TypeVar("F", bound=Function)

_DECLARATION = "__sickbay_tool__"


class Braking:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._watcher = Watcher(link.brakes)

    @overload
    def tool(self, name: str | None = None, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    @overload
    def tool(self, name: F, **options: Unpack[ToolOptions]) -> F: ...
    def tool(self, name: str | Function | None = None, **options: Unpack[ToolOptions]) -> Any:
        """Puts a function or a method, plain or async, under the guards and the audit trail."""
        if callable(name):
            return self.tool(**options)(name)

        def guard(function: F) -> F:
            tool = Tool(name, function, options)
            if tool.rollback:
                self._watcher.add_rollback(tool)

            def use(args: tuple[Any, ...], kwargs: dict[str, Any], caller: Caller) -> Any:
                return ToolUse(
                    self._link, tool, tool.parameters.bind(args, kwargs), caller
                ).result()

            guarded = _called_as(function, use, asynchronous=tool.asynchronous)
            setattr(guarded, _DECLARATION, tool)
            return guarded

        return guard

    @overload
    def workflow(self, name: str | None = None) -> Callable[[F], F]: ...
    @overload
    def workflow(self, name: F) -> F: ...
    def workflow(self, name: str | Function | None = None) -> Any:
        """Lets a function's runs wait for a person: it raises `Suspended`, and goes on by itself.

        It is then called again from the top, and what it had finished comes from the log.
        """
        if callable(name):
            return self.workflow()(name)

        def register(function: F) -> F:
            workflow = Workflow(self._link, name, function)
            self._watcher.add_workflow(workflow)
            return _called_as(function, workflow.call, asynchronous=workflow.asynchronous)

        return register

    @contextmanager
    def spend(self, at_most: float) -> Generator[Cost]:
        """Reserves dollars for something that sickbay cannot price, such as another SDK's call."""
        run, owns_run = Run.join(self._link, current_run())
        with run.lifetime() if owns_run else nullcontext():
            self._link.brakes.learn_kills()
            run.leash.check(current_step())
            with spending_on_record(at_most, run, current_step()) as cost:
                yield cost

    def request_approval(
        self, tool: Function, arguments: Mapping[str, Any], key: object
    ) -> Case | None:
        """Asks without waiting, or looks at what was asked. None if the tool needs no approval.

        Once the case is approved, call the tool under `without_waiting(key)`.
        """
        declared, brakes = _declaration(tool), self._link.brakes
        step = current_step()
        if not declared.needs_approval or (step and not step.serves):
            return None
        run, _ = Run.join(self._link, current_run())
        brakes.learn_kills()
        run.leash.check(step, declared.name)
        inputs = declared.parameters.bind_named(arguments)
        key = as_name(key, "an approval's key")
        return Approval(run, declared, inputs, brakes.next_call_id(), key).request()

    def rehearse(self, tool: Function, arguments: Mapping[str, Any], result: object = None) -> None:
        """A dry run of a tool's rollback code on a made-up call. It counts as an exercise."""
        declared = _declaration(tool)
        if not declared.rollback:
            raise BadInput(f"{declared.name} has no rollback code")
        exercise(self._link.brakes, declared, Effect("rehearsal", arguments, result), dry_run=True)

    def serve(self, until: object = None, timeout: float | None = None) -> None:
        """Keeps this process there to resume runs: for ever, or `until` that run has ended."""
        brakes, started = self._link.brakes, time.monotonic()
        brakes.loaded_at = 0
        while not self._watcher.closed.is_set():
            if until is not None:
                brakes.keeper.refresh()
                runs = {(hold.group, hold.run) for hold in brakes.keeper.unfinished()}
                if (brakes.group, str(until)) not in runs:
                    return self._watcher.wait_for_run(str(until))
            if timeout is not None and time.monotonic() - started > timeout:
                raise SickbayError(f"still waiting after {timeout:g} s; see `sickbay approvals`")
            self._watcher.closed.wait(0.05)
        return None

    async def aserve(self, until: object = None, timeout: float | None = None) -> None:  # noqa: ASYNC109
        """Like `serve`. Async workflows are resumed on this event loop."""
        self._link.brakes.loop = asyncio.get_running_loop()
        await ASYNC.call(lambda: self.serve(until, timeout))


def _called_as(function: F, work: Function, *, asynchronous: bool) -> F:
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await work(args, kwargs, ASYNC)

    def call(*args: Any, **kwargs: Any) -> Any:
        return drive(work(args, kwargs, BLOCKING))

    return cast(F, wraps(function, updated=())(call_async if asynchronous else call))


def _declaration(tool: Function) -> Tool:
    if not isinstance(declared := getattr(tool, _DECLARATION, None), Tool):
        raise BadInput(f"{tool!r} is not a tool; declare it with @bay.tool")
    return declared
