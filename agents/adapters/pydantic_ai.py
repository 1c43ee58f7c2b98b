"""pydantic-ai: supervised agents, and tools guarded through its deferred approvals."""

import inspect
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar, Unpack

from pydantic_ai import (
    AgentRunResult,
    AgentRunResultEvent,
    ApprovalRequired,
    Conversation,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    Tool,
    exceptions,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
from pydantic_ai.models import ModelRequestContext

from ...streams.errors import BadInput
from ..brakes import ActionRejected, Suspended, without_waiting
from ..brakes.tools import ToolOptions
from ..calling import ASYNC
from ..context import current_step
from ..inputs import Function
from ..models import Reply
from ..supervisor import Supervisor
from .common import CASE, as_text, hiding, model_call
from .runner import SupervisedRunner, Turn

OutputT = TypeVar("OutputT")
AnyAgent = AbstractAgent[Any, Any]


def supervise(
    bay: Supervisor, agent: AbstractAgent[Any, OutputT], name: str | None = None, **options: Any
) -> "SupervisedAgent[OutputT]":
    """Takes the options of `Supervisor.role`, with pydantic-ai agents as standbys and probes."""
    if not (name := name or agent.name):
        raise BadInput("the agent has no name; give supervise() one, as in name='answer'")
    return SupervisedAgent(bay, name, agent, options)


def guard(
    bay: Supervisor, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Function], Tool[Any]]:
    """As `Supervisor.tool`, but a call that needs approval is deferred, and the run returns."""

    def as_tool(function: Function) -> Tool[Any]:
        schema = Tool[Any](function).function_schema
        context = list(inspect.signature(function).parameters)[:1] if schema.takes_ctx else []
        guarded = bay.tool(name, **hiding(options, context))(function)

        async def call(ctx: RunContext[Any], /, *args: Any, **kwargs: Any) -> Any:
            args = (ctx, *args) if context else args
            try:
                with without_waiting(f"{ctx.conversation_id}:{ctx.tool_call_id}"):
                    return await ASYNC.call(partial(guarded, *args, **kwargs))
            except Suspended as waiting:
                raise ApprovalRequired({CASE: waiting.case_id}) from None
            except ActionRejected as rejection:
                return str(rejection)

        calling = replace(schema, function=call, takes_ctx=True, is_async=True)
        return Tool[Any](function, name=name, function_schema=calling)

    return as_tool


def recheck(requests: DeferredToolRequests) -> DeferredToolResults:
    """Has guarded calls made again. That approves nothing: each runs only if people have."""
    guarded = [call for call, metadata in requests.metadata.items() if CASE in metadata]
    return requests.build_results(approvals=dict.fromkeys(guarded, True))


class SupervisedAgent(SupervisedRunner[AnyAgent, AgentRunResult[OutputT]], Generic[OutputT]):
    caller_errors = (
        exceptions.UserError,
        exceptions.RunCancelled,
        exceptions.ModelContextWindowExceededError,
    )
    listeners = ("event_stream_handler", "usage")

    async def run(self, prompt: Any = None, **options: Any) -> AgentRunResult[OutputT]:
        """As `Agent.run`."""
        return await self._answer(_turn(prompt, options))

    async def resume(self, conversation: Conversation, **options: Any) -> AgentRunResult[OutputT]:
        """Continues a paused run from its `result.conversation`, in any process."""
        if conversation.deferred_tool_requests is None:
            raise BadInput("this conversation waits for no tool call; continue it with run()")
        results = recheck(conversation.deferred_tool_requests)
        if given := options.pop("deferred_tool_results", None):
            results.update(given)
        return await self.run(conversation=conversation, deferred_tool_results=results, **options)

    def stream(self, prompt: Any = None, **options: Any) -> AsyncGenerator[Any, None]:
        """The events of `Agent.run_stream_events`."""
        return self._stream(_turn(prompt, options))

    async def _run(self, agent: AnyAgent, turn: Turn) -> AgentRunResult[OutputT]:
        return await agent.run(turn.prompt, **_arguments(turn))

    async def _events(self, agent: AnyAgent, turn: Turn) -> AsyncGenerator[Any, None]:
        async with agent.run_stream_events(turn.prompt, **_arguments(turn)) as events:
            async for event in events:
                yield event

    def _output_of(self, result: AgentRunResult[OutputT]) -> object:
        return result.output

    def _is_paused(self, result: AgentRunResult[OutputT]) -> bool:
        return isinstance(result.output, DeferredToolRequests)

    def _is_result(self, event: object) -> bool:
        return isinstance(event, AgentRunResultEvent)


def _turn(prompt: Any, options: dict[str, Any]) -> Turn:
    conversation = options.get("conversation")
    history = conversation.messages if conversation else options.get("message_history")
    return Turn(prompt, history, options, once=bool(options.get("deferred_tool_results")))


def _arguments(turn: Turn) -> dict[str, Any]:
    arguments = dict(turn.options)
    arguments["capabilities"] = [*(arguments.get("capabilities") or ()), _ModelCalls()]
    if "message_history" in arguments:
        arguments["message_history"] = turn.history
    if handler := arguments.get("event_stream_handler"):
        arguments["event_stream_handler"] = partial(_show, handler)
    return arguments


async def _show(handler: Function, ctx: RunContext[Any], events: Any) -> None:
    """Once a handler has had one agent's tokens, it must not get another's."""
    if step := current_step():
        step.forbid_takeover()
    await handler(ctx, events)


class _ModelCalls(AbstractCapability[Any]):
    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        model, messages = request_context.model, request_context.messages
        said = ((each.kind, each) for each in messages)
        with model_call(model.system, model.model_name, said) as call:
            response = await handler(request_context)
            tokens = response.usage.input_tokens, response.usage.output_tokens
            call.reply = Reply(as_text(response.parts), *tokens)
            return response
