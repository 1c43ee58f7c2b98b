"""Which of its earlier calls a resumed run is making again.

Calls that come from the log end at once, so tasks overtake each other. Each task's calls are
therefore a strand, which the task finds again by the first of them that it repeats.
"""

import asyncio
import threading
from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass, field

from ...streams.outage import logger
from ..background import running_loop
from ..context import current_step
from .journal import Entry, Journal


@dataclass(eq=False)
class _Job:
    """A task, or one of the jobs that a thread of a pool is given."""

    runner: object


_current_job: ContextVar[_Job | None] = ContextVar("sickbay_job", default=None)


@dataclass
class _Strand:
    number: int | None = None
    last_recalled: int | None = None
    added: list[Entry] = field(default_factory=list[Entry])


class Matcher:
    """For the calls made from one place. Its caller holds the journal's lock."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._strands = defaultdict[_Job, _Strand](_Strand)
        self._stood_in_for: set[tuple[str, str]] = set()

    def recall(self, place: str, name: str, given: str) -> Entry | None:
        """The same call or, lest an effect be repeated in other words, the next of that name."""
        earlier, strand = self._journal.earlier[place], self._strands[_job()]
        named = [entry for entry in earlier if entry.name == name]
        ahead = self._ahead_of(strand, named)
        same = next((entry for entry in (*ahead, *named) if entry.given == given), None)
        if found := same or self._stand_in(name, given, ahead):
            earlier.remove(found)
            self._advance(strand, found)
        return found

    def add(self, place: str, name: str, given: str, *, repeatable: bool) -> Entry:
        strand = self._strands[_job()]
        entry = self._journal.add(place, name, given, strand.number, repeatable=repeatable)
        strand.number = entry.strand
        strand.added.append(entry)
        return entry

    def _ahead_of(self, strand: _Strand, entries: list[Entry]) -> list[Entry]:
        if (last := strand.last_recalled) is not None:
            return [e for e in entries if e.strand == strand.number and e.number > last]
        taken = {other.number for other in self._strands.values()} if entries else set[int]()
        return [entry for entry in entries if entry.strand not in taken]

    def _stand_in(self, name: str, given: str, ahead: list[Entry]) -> Entry | None:
        run = self._journal.run
        if (name, given) in self._stood_in_for:
            advice = "make the workflow's order of calls depend only on its input and their results"
            message = f"it called {name} in another order when it was resumed; {advice}"
            run.leash.halt("diverged", message, current_step(), None)
        if found := next((e for e in ahead if e.holds_effects or not e.repeatable), None):
            self._stood_in_for.add((name, found.given))
            logger.warning("sickbay: run %s resumes %s with its earlier arguments", run.id, name)
        return found

    def _advance(self, strand: _Strand, recalled: Entry) -> None:
        if strand.last_recalled is None:
            strand.number = recalled.strand
            for entry in strand.added:
                self._journal.change(entry, strand=recalled.strand)
        strand.last_recalled = max(strand.last_recalled or 0, recalled.number)


def _job() -> _Job:
    runner = asyncio.current_task() if running_loop() else threading.current_thread()
    job = _current_job.get()
    if job is None or job.runner is not runner:
        _current_job.set(job := _Job(runner))
    return job
