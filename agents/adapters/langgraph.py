"""LangGraph: supervised nodes, and tools guarded through its interrupts."""

import inspect
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any, cast, get_type_hints
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.runtime import Runtime, get_runtime

from ..checks import name_of
from ..context import current_step
from ..inputs import Function
from ..models import Reply
from ..stops import Interruption
from ..supervisor import Supervisor
from .common import OpenCalls, as_text, is_offstage, model_call, role_options
from .langgraph_tools import guard

__all__ = ["guard", "supervise"]

Node = Any
"""A function, plain or async, or a runnable such as a compiled graph."""


def supervise(bay: Supervisor, node: Node, name: str | None = None, **options: Any) -> Any:
    """Takes the options of `Supervisor.role`, with nodes as standbys and probes.

    Returns a node. Rules and judges get its update, and can ask for `state`.
    """
    name = name or str(node.get_name() if _is_runnable(node) else name_of(node))

    def protect(as_function: Callable[[Node], Function]) -> Function:
        given = role_options(options, as_function) | {"offstage": _out_of_the_graph}
        protected = bay.role(name, **given)(as_function(node))
        protected.__name__ = name
        return protected

    if _is_runnable(node):
        return RunnableLambda(protect(_as_plain), protect(_as_async), name=name)
    protected = protect(_as_async if inspect.iscoroutinefunction(node) else _as_plain)
    protected.__annotations__ = _schema_hints(node)
    return protected


def _as_plain(node: Node) -> Function:
    if inspect.iscoroutinefunction(node):
        return _as_async(node)

    def call(state: Any) -> Any:
        with _watched():
            invoke = node.invoke if _is_runnable(node) else node
            return _unless_paused(invoke(state, **_injections(node)))

    return call


def _as_async(node: Node) -> Function:
    if not (_is_runnable(node) or inspect.iscoroutinefunction(node)):
        return _as_plain(node)

    async def call(state: Any) -> Any:
        with _watched():
            invoke = node.ainvoke if _is_runnable(node) else node
            return _unless_paused(await invoke(state, **_injections(node)))

    return call


def _is_runnable(node: Node) -> bool:
    return isinstance(node, Runnable)


def _injections(node: Node) -> dict[str, Any]:
    """What LangGraph would pass. It comes from the present config, which a probe has its own of."""
    if _is_runnable(node):
        return {"config": get_config()}
    runtime: Runtime[Any] = get_runtime()
    offered = {"config": get_config(), "runtime": runtime}
    offered |= {"writer": runtime.stream_writer, "store": runtime.store} if runtime else {}
    return {name: offered[name] for name in inspect.signature(node).parameters if name in offered}


def _schema_hints(node: Function) -> dict[str, Any]:
    """LangGraph reads a node's input schema and its destinations from these."""
    with suppress(NameError, TypeError):
        hints, first = get_type_hints(node), next(iter(inspect.signature(node).parameters))
        names = {first: "state", "return": "return"}
        return {names[name]: hint for name, hint in hints.items() if name in names}
    return {}


@contextmanager
def _configured(config: RunnableConfig) -> Generator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


@contextmanager
def _out_of_the_graph() -> Generator[None]:
    """Keeps the user's own configuration, and nothing that leads to the stream or a checkpoint."""
    kept: dict[str, Any] = {}
    for key, value in ensure_config().get("configurable", {}).items():
        if isinstance(value, Runtime):
            kept[key] = cast(Runtime[Any], value).override(stream_writer=lambda _: None)
        elif not key.startswith(("__", "checkpoint_")):
            kept[key] = value
    callbacks = CallbackManager([])
    callbacks.add_handler(_Watcher(shown=False))
    with _configured({"configurable": kept, "callbacks": callbacks}):
        yield


@contextmanager
def _watched() -> Generator[None]:
    config = ensure_config()
    given = config.get("callbacks")
    manager = (
        given.copy() if isinstance(given, BaseCallbackManager) else CallbackManager.configure(given)
    )
    handlers = [each for each in manager.inheritable_handlers if not isinstance(each, _Watcher)]
    # LangChain knows the handlers that feed a stream by this method.
    manager.set_handlers(
        [*handlers, _Watcher(shown=any(hasattr(h, "tap_output_iter") for h in handlers))]
    )
    try:
        with _configured(config | {"callbacks": manager}):
            yield
    except KeyError as error:
        # This is how `interrupt` ends outside a graph, where nobody can answer it.
        if error.args == ("__pregel_scratchpad",) and is_offstage():
            raise _needs_a_person() from None
        raise


def _unless_paused(update: Any) -> Any:
    """A graph that runs by itself, as it does in a probe, returns its interrupts."""
    if isinstance(update, dict) and "__interrupt__" in update and is_offstage():
        raise _needs_a_person()
    return cast(Any, update)


def _needs_a_person() -> Interruption:
    return Interruption("suspended", "the node asked for a person's input")


class _Watcher(BaseCallbackHandler):
    """Reports model calls, and rules out a takeover once a token has been shown."""

    raise_error = True
    run_inline = True

    def __init__(self, *, shown: bool) -> None:
        self._shown = shown
        self._calls = OpenCalls()

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        about = metadata or {}
        name = about.get("ls_model_name") or serialized.get("name", "unknown")
        said = ((each.type, each.text) for each in messages[0])
        self._calls.begin(run_id, model_call(about.get("ls_provider", "custom"), name, said))

    def on_llm_new_token(self, token: Any, *, tags: list[str] | None = None, **_: Any) -> None:
        self._note_output(tags)

    def on_llm_end(
        self, response: LLMResult, *, run_id: UUID, tags: list[str] | None = None, **_: Any
    ) -> None:
        self._note_output(tags)
        first = response.generations[0][0]
        message = getattr(first, "message", None)
        usage: dict[str, Any] = getattr(message, "usage_metadata", None) or {}
        text = first.text or as_text(getattr(message, "tool_calls", ""))
        self._calls.end(run_id, Reply(text, usage.get("input_tokens"), usage.get("output_tokens")))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._calls.fail(run_id, error)

    def on_chain_end(self, outputs: Any, **_: Any) -> None:
        """A subgraph's node shows the messages that it returns, streamed or not."""
        if isinstance(outputs, dict) and "messages" in outputs:
            self._note_output(None)

    def _note_output(self, tags: list[str] | None) -> None:
        if self._shown and TAG_NOSTREAM not in (tags or ()) and (step := current_step()):
            step.forbid_takeover()
