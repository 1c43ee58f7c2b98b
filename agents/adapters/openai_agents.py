"""The OpenAI Agents SDK: supervised agents, and tools guarded through its interruptions."""

import inspect
import json
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing, contextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Unpack, cast

from pydantic import ValidationError

from agents import (
    Agent,
    FunctionTool,
    InputGuardrailTripwireTriggered,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Session,
    TResponseInputItem,
    default_tool_error_function,
    function_tool,
)
from agents.function_schema import function_schema
from agents.models import get_default_model
from agents.tool_context import ToolContext

from ...streams.errors import BadInput
from ..brakes import ActionRejected, without_waiting
from ..brakes.tools import ToolOptions
from ..calling import ASYNC
from ..inputs import Function
from ..models import Reply
from ..stops import Interruption
from ..supervisor import Supervisor
from .common import OpenCalls, as_text, hiding, model_call
from .drafts import Drafts
from .runner import SupervisedRunner, Turn

Input = str | list[TResponseInputItem]

_OPENINGS = ("response.created", "response.queued", "response.in_progress")


def supervise(
    bay: Supervisor, agent: Agent[Any], name: str | None = None, **options: Any
) -> "SupervisedAgent":
    """Takes the options of `Supervisor.role`, with the SDK's agents as standbys and probes."""
    return SupervisedAgent(bay, name or agent.name, agent, options)


def guard(
    bay: Supervisor, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Function], FunctionTool]:
    """As `Supervisor.tool`, but a call that needs approval interrupts the run, which returns."""

    def as_tool(function: Function) -> FunctionTool:
        schema, signature = function_schema(function), inspect.signature(function)
        context = list(signature.parameters)[:1] if schema.takes_context else []
        guarded = bay.tool(name, **hiding(options, context))(function)
        tool = function_tool(guarded, name_override=name, failure_error_function=_tell_the_model)

        async def invoke(ctx: ToolContext[Any], arguments: str) -> Any:
            with without_waiting(ctx.tool_call_id):
                return await tool.on_invoke_tool(ctx, arguments)

        async def must_wait(ctx: RunContextWrapper[Any], given: dict[str, Any], call: str) -> bool:
            try:
                args, kwargs = schema.to_call_args(schema.params_pydantic_model(**given))
            except ValidationError:
                return False  # The call fails in the same way, and the model is told.
            arguments = signature.bind(*([ctx] if context else []), *args, **kwargs).arguments
            case = await ASYNC.call(partial(bay.request_approval, guarded, arguments, key=call))
            return case is not None and case.state == "pending"

        return _GuardedTool(
            tool.name, tool.description, tool.params_json_schema, invoke, needs_approval=must_wait
        )

    return as_tool


class _GuardedTool(FunctionTool):
    pass


async def _release_decided_calls(state: RunState[Any]) -> None:
    """That approves nothing: the call itself finds out whether people have."""
    for call in state.get_interruptions():
        for tool in call.agent.tools:
            if isinstance(tool, _GuardedTool) and tool.name == call.name:
                must_wait = cast(Function, tool.needs_approval)
                if not await must_wait(None, json.loads(call.arguments or "{}"), call.call_id):
                    state.approve(call)


def _tell_the_model(ctx: RunContextWrapper[Any], error: Exception) -> str:
    if isinstance(error, ActionRejected):
        return str(error)
    if isinstance(error, Interruption):
        raise error
    return default_tool_error_function(ctx, error)


@dataclass(frozen=True)
class ResultEvent:
    """The last event of a stream."""

    result: RunResultStreaming
    type: Literal["result_event"] = "result_event"


class SupervisedAgent(SupervisedRunner[Agent[Any], Any]):
    caller_errors = (InputGuardrailTripwireTriggered,)
    listeners = ("hooks",)

    def __init__(
        self, bay: Supervisor, name: str, agent: Agent[Any], options: Mapping[str, Any]
    ) -> None:
        self._primary = agent
        super().__init__(bay, name, agent, options)

    async def run(self, input: Input, **options: Any) -> RunResult:
        """As `Runner.run`."""
        if isinstance(input, RunState):
            raise BadInput("continue a paused run with resume(state.to_string())")
        return await self._take(await _turn(input, options))

    async def resume(self, state: str, **options: Any) -> RunResult:
        """Continues a paused run from `result.to_state().to_string()`, in any process."""
        saved = json.loads(state)
        return await self._take(await _turn(saved["original_input"], options | {"state": saved}))

    def stream(self, input: Input, **options: Any) -> AsyncGenerator[Any, None]:
        """The events of `Runner.run_streamed`, and then a `ResultEvent`."""
        return self._stream_in(copy_context(), input, options)

    async def _take(self, turn: Turn) -> RunResult:
        result = await self._answer(turn)
        await turn.options["session"].commit(result)
        return result

    async def _stream_in(
        self, context: Context, input: Input, options: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        turn = await _turn(input, options)
        async with aclosing(context.run(self._stream, turn)) as events:
            async for event in events:
                if isinstance(event, ResultEvent):
                    await turn.options["session"].commit(event.result)
                yield event

    async def _run(self, agent: Agent[Any], turn: Turn) -> RunResult:
        agent, input, options = await self._prepare(agent, turn)
        with options["hooks"].closing():
            result = await Runner.run(agent, input, **options)
        turn.options["session"].attach(options["session"], result)
        return result

    async def _events(self, agent: Agent[Any], turn: Turn) -> AsyncGenerator[Any, None]:
        agent, input, options = await self._prepare(agent, turn)
        result = Runner.run_streamed(agent, input, **options)
        turn.options["session"].attach(options["session"], result)
        with options["hooks"].closing():
            try:
                async for event in result.stream_events():
                    yield event
            except GeneratorExit:
                result.cancel()
                raise
        yield ResultEvent(result)

    async def _prepare(
        self, agent: Agent[Any], turn: Turn
    ) -> tuple[Agent[Any], Any, dict[str, Any]]:
        # A saved state names its agent, and whichever is in service must be able to continue it.
        if agent.name != self._primary.name:
            agent = agent.clone(name=self._primary.name)
        options = turn.options | {"session": turn.options["session"].new()}
        options["hooks"] = _ModelCalls(options.get("hooks"), options.get("run_config"))
        if saved := options.pop("state", None):
            context = options.pop("context", None)
            state = await RunState.from_json(agent, saved, context_override=context)
            await _release_decided_calls(state)
            return agent, state, options
        return agent, turn.prompt, options

    def _output_of(self, result: RunResult | RunResultStreaming) -> object:
        return result.final_output

    def _is_paused(self, result: RunResult | RunResultStreaming) -> bool:
        return bool(result.interruptions)

    def _is_result(self, event: object) -> bool:
        return isinstance(event, ResultEvent)

    def _is_prelude(self, event: Any) -> bool:
        if event.type == "raw_response_event":
            return event.data.type in _OPENINGS
        return event.type == "agent_updated_stream_event"


async def _turn(input: Input, options: dict[str, Any]) -> Turn:
    session: Session | None = options.get("session")
    drafts = await Drafts.of(session)
    # OpenAI adds each attempt to a conversation that it keeps.
    once = any(options.get(name) for name in ("state", "conversation_id"))
    return Turn(input, drafts.history, options | {"session": drafts}, once)


class _ModelCalls(RunHooks[Any]):
    """Reports model calls, and passes everything on to the caller's own hooks."""

    def __init__(
        self, theirs: RunHooks[Any] | None, config: RunConfig | dict[str, Any] | None
    ) -> None:
        self._theirs = theirs or RunHooks[Any]()
        self._model: Any = (
            config.get("model") if isinstance(config, dict) else config and config.model
        )
        self._calls = OpenCalls()
        for name in dir(self._theirs):
            if name.startswith("on_") and not name.startswith("on_llm_"):
                setattr(self, name, getattr(self._theirs, name))

    @contextmanager
    def closing(self) -> Generator[None]:
        """No hook tells of a call that fails."""
        try:
            yield
        except BaseException as error:
            self._calls.fail(None, error)
            raise

    async def on_llm_start(
        self, context: Any, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        model = self._model or agent.model or get_default_model()
        name = model if isinstance(model, str) else getattr(model, "model", type(model).__name__)
        said = [("system", system_prompt or "")]
        said += [(item.get("role", "user"), item) for item in input_items]
        self._calls.begin(None, model_call("openai", str(name), said))
        await self._theirs.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        usage = response.usage
        self._calls.end(
            None, Reply(as_text(response.output), usage.input_tokens, usage.output_tokens)
        )
        await self._theirs.on_llm_end(context, agent, response)
