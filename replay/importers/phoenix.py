"""Arize Phoenix's span annotations, from its client's data frame or through its API."""

from collections.abc import Iterator

from .options import ScoreOptions
from .spans import NO_AGENTS, Spans, agents
from .table import Chunk, Omissions, Table, note

NAMES = {
    "id": ("id",),
    "score": ("result.score",),
    "signal": ("annotation_name", "name"),
    "time": ("start_time", "created_at"),
    "task": ("context.trace_id", "span_id"),
    "span": ("span_id", "context.span_id"),
}
_SPANS = {
    "span": ("context.span_id", "span_id"),
    "agent": ("name",),
    "task": ("context.trace_id", "trace_id"),
    "time": ("start_time",),
}


def matches(table: Table) -> bool:
    return bool(table.find("annotation_name", "annotator_kind")) and not table.find("agent")


def chunks(table: Table, options: ScoreOptions) -> Iterator[Chunk]:
    """The span gives the agent and also the time, since annotations are often made much later."""
    if not (options.columns.get("score") or table.find("result.score")):
        raise table.missing("result.score", "annotations with only labels cannot be replayed")
    # In annotations that were joined to their spans before the export, `name` is the span's.
    joined = {"agent": ("name",)} if table.find("annotation_name") else {}
    needed = ("score", "span") if options.spans else ("score",)
    columns = table.columns(NAMES | joined, options.columns, needed)
    spans = Spans(options.spans, _SPANS) if options.spans else None
    if not (spans or "agent" in columns):
        note(table.path, NO_AGENTS)
    omitted = Omissions(table.path)
    for chunk in table.chunks(columns):
        if spans:
            found = spans.look_up(chunk["span"])
            chunk |= {ours: cells for ours, cells in found.items() if ours not in options.columns}
            known = found["span"].values.is_valid()
            chunk = omitted.unless(known, chunk, f"are of spans that {options.spans} lacks")
        yield chunk | {"agent": agents(chunk["score"], chunk.get("agent"))}
    omitted.report()
