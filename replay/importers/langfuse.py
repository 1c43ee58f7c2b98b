"""Langfuse's scores, as exported to blob storage, from its scores page or through its API."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from .options import ScoreOptions
from .spans import NO_AGENTS, Spans, agents
from .table import Chunk, Omissions, Table, note
from .values import text

NAMES = {
    "id": ("id",),
    "score": ("value",),
    "signal": ("name",),
    "time": ("timestamp",),
    "task": ("trace_id",),
    "session": ("session_id",),
    "span": ("observation_id",),
    "trace_name": ("trace_name", "trace.name"),
    "data_type": ("data_type",),
}
_OBSERVATIONS = {
    "span": ("id",),
    "agent": ("name",),
    "task": ("trace_id",),
    "trace_name": ("trace_name",),
}
# The `value` of a categorical score is an index, and that of a text is 0.
_MEASURES = pa.array(["NUMERIC", "BOOLEAN"])


def matches(table: Table) -> bool:
    return all(map(table.find, ("name", "value", "trace_id"))) and not table.find("agent")


def chunks(table: Table, options: ScoreOptions) -> Iterator[Chunk]:
    """The agent is the scored observation's name, else the trace's, else the whole application."""
    columns = table.columns(NAMES, options.columns, needed=("score",))
    observations = Spans(options.spans, _OBSERVATIONS) if options.spans else None
    if not (observations or columns.keys() & {"agent", "trace_name"}):
        note(table.path, NO_AGENTS)
    omitted = Omissions(table.path)
    for chunk in table.chunks(columns):
        if types := chunk.pop("data_type", None):
            kinds = pc.ascii_upper(text(types)).fill_null("NUMERIC")
            chunk["binary"] = replace(types, values=pc.equal(kinds, pa.scalar("BOOLEAN")))
            chunk = omitted.unless(pc.is_in(kinds, _MEASURES), chunk, "are categorical or text")
        names = [chunk.get("agent"), chunk.get("trace_name")]
        known = None
        if observations and "span" in chunk:
            scored = observations.look_up(chunk["span"])
            trace = observations.look_up(chunk["task"], by="task") if "task" in chunk else {}
            names[1:1] = [scored["agent"], trace.get("trace_name")]
            known = pc.or_(text(chunk["span"]).is_null(), scored["span"].values.is_valid())
        chunk["agent"] = agents(chunk["score"], *names)
        why = f"are of observations that {options.spans} lacks"
        yield chunk if known is None else omitted.unless(known, chunk, why)
    omitted.report()
