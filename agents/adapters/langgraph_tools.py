"""LangGraph tools that wait for approval on an interrupt, and are not repeated on resuming."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self, Unpack, cast
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint
from langgraph.errors import GraphInterrupt
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import interrupt

from ..brakes import ActionRejected, Suspended, without_waiting
from ..brakes.tools import ToolOptions
from ..context import current_run
from ..inputs import Function
from ..supervisor import Supervisor
from .common import CASE, hiding


def guard(
    bay: Supervisor, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Function], StructuredTool]:
    """As `Supervisor.tool`, but a call that needs approval interrupts the graph."""

    def as_tool(function: Function) -> StructuredTool:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with _interrupting(tool):
                return guarded(*args, **kwargs)

        @wraps(function)
        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with _interrupting(tool):
                return await guarded(*args, **kwargs)

        only_reads = options.get("impact") == "low" and not options.get("irreversible")
        calls = (None, call_async) if inspect.iscoroutinefunction(function) else (call, None)
        kind = StructuredTool if only_reads else _Effect
        tool = kind.from_function(*calls, name=name, handle_tool_error=True)
        injected = inspect.signature(function).parameters.keys() - tool.args.keys()
        guarded = bay.tool(name, **hiding(options, injected))(function)
        return tool

    return as_tool


@contextmanager
def _interrupting(tool: StructuredTool) -> Generator[None]:
    """A task keeps its id when the graph is resumed, so the same call finds the same approval."""
    runtime: Runtime[Any] | None = get_runtime()
    task = runtime.execution_info.task_id if runtime and runtime.execution_info else ""
    paused = run.paused if (run := current_run()) else set[str]()
    paused.discard(call := f"{task} {tool.name}")
    try:
        with without_waiting(task) if task else nullcontext():
            yield
    except Suspended as waiting:
        paused.add(call)
        # The values of earlier resumes come first. None of them is an approval.
        while True:
            interrupt({CASE: waiting.case_id, "message": str(waiting)})
    except ActionRejected as rejection:
        raise ToolException(str(rejection)) from None


class _Effect(StructuredTool):
    """On resuming, LangGraph runs a task from its start, with the calls that had finished."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not (receipt := _Receipt.of(input, config)):
            return super().invoke(input, config, **kwargs)
        if kept := receipt.saver.get_tuple(receipt.address):
            return _result_in(kept)
        result = super().invoke(input, config, **kwargs)
        receipt.saver.put(*receipt.holding(result))
        return result

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if not (receipt := _Receipt.of(input, config)):
            return await super().ainvoke(input, config, **kwargs)
        async with _interrupting_last(receipt.task):
            if not self.coroutine:
                return await super().ainvoke(input, config, **kwargs)  # Which calls `invoke`.
            if kept := await receipt.saver.aget_tuple(receipt.address):
                return _result_in(kept)
            result = await super().ainvoke(input, config, **kwargs)
            await receipt.saver.aput(*receipt.holding(result))
            return result


_calls_by_task = WeakValueDictionary[str, set[asyncio.Future[None]]]()


@asynccontextmanager
async def _interrupting_last(task: str) -> AsyncGenerator[None]:
    """An async `ToolNode` leaves at the first interrupt, which would strand its other calls."""
    calls = _calls_by_task.setdefault(task, set())
    calls.add(ended := asyncio.Future[None]())
    try:
        try:
            yield
        finally:
            ended.set_result(None)
    except GraphInterrupt:
        await asyncio.wait(calls)
        raise


@dataclass(frozen=True)
class _Receipt:
    """A finished call's result, kept by the graph's checkpointer in a namespace under its task."""

    saver: BaseCheckpointSaver[Any]
    task: str
    address: RunnableConfig

    @classmethod
    def of(cls, call: Any, config: RunnableConfig | None) -> Self | None:
        """None unless a model asked for the call, in a graph that can be resumed."""
        given = ensure_config(config).get("configurable", {})
        savers: list[Any] = [it for it in given.values() if isinstance(it, BaseCheckpointSaver)]
        fields = cast(dict[str, Any], call) if isinstance(call, dict) else {}
        if not (savers and fields.get("type") == "tool_call"):
            return None
        namespace = f"{given['checkpoint_ns']}|sickbay:{fields['id']}"
        address = {"thread_id": given["thread_id"], "checkpoint_ns": namespace}
        return cls(savers[0], given["checkpoint_ns"], {"configurable": address})

    def holding(self, result: object) -> tuple[Any, Any, Any, Any]:
        """The arguments of the checkpointer's `put`."""
        versions = {"result": self.saver.get_next_version(None, None)}
        contents = {"channel_values": {"result": result}, "channel_versions": versions}
        return self.address, {**empty_checkpoint(), **contents}, {}, versions


def _result_in(kept: CheckpointTuple) -> Any:
    return kept.checkpoint["channel_values"]["result"]
