"""What a workflow has done so far.

It lives in memory until the run first has to wait. From then on it is durable: each change is a
sealed page in the log, which counts only if this process still held the run when it was appended.
"""

import threading
from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from typing import Literal, NoReturn

from pydantic import BaseModel, ConfigDict

from ...streams.brakes.holds import Hold
from ...streams.errors import LogUnavailable
from ...streams.events.inbox import HandedOver
from ..context import Run
from .errors import Suspended
from .keeper import Keeper, Tenure


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)


class Entry(_Stored):
    """One call of a role, a tool or a model."""

    number: int
    within: str
    """The place that it was called from."""
    strand: int
    """The number of the first call that its task made from there."""
    name: str
    given: str
    """The fingerprint of its arguments."""
    repeatable: bool
    holds_effects: bool = False
    """Something was called from it that must not be repeated."""
    tries: int = 0
    state: Literal["new", "started", "returned", "raised"] = "new"
    value: bytes | None = None
    call: str | None = None
    case_id: str | None = None
    arguments: bytes | None = None
    """Those that were put up for approval."""
    holder: str | None = None
    handover: HandedOver | None = None


class Start(_Stored):
    workflow: str
    arguments: bytes | None
    session: str | None
    requester: str | None


class Page(_Stored):
    v: Literal[1] = 1
    start: Start | None
    entries: list[Entry]
    steps: int
    step_number: int
    spent: float


class Journal:
    """Safe across threads."""

    def __init__(self, keeper: Keeper, run: Run, tenure: Tenure, start: Start) -> None:
        self.run = run
        self.start = start
        self.durable = False
        self.suspension: Suspended | None = None
        self.earlier = defaultdict[str, list[Entry]](list)
        """From before this resumption, by the place that they were called from."""
        self.in_flight: set[int] = set()
        self.lock = threading.RLock()
        self._keeper = keeper
        self._tenure = tenure
        self._entries: dict[int, Entry] = {}
        self._changed: set[int] = set()
        self._saving = threading.Lock()
        self._lost: Suspended | None = None

    def restore(self, pages: list[Page]) -> None:
        self.durable = True
        self._entries = {entry.number: entry for page in pages for entry in page.entries}
        for _, entry in sorted(self._entries.items()):
            self.earlier[entry.within].append(entry)
        run, last = self.run, pages[-1]
        run.leash.steps, run.leash.spent = last.steps, last.spent
        run.number_steps_after(last.step_number)

    def entries(self) -> list[Entry]:
        with self.lock:
            return list(self._entries.values())

    def add(
        self, within: str, name: str, given: str, strand: int | None, *, repeatable: bool
    ) -> Entry:
        with self.lock:
            number = len(self._entries)
            entry = Entry(
                number=number,
                within=within,
                strand=number if strand is None else strand,
                name=name,
                given=given,
                repeatable=repeatable,
            )
            self._entries[number] = entry
            self._changed.add(number)
            return entry

    def change(self, entry: Entry, **fields: object) -> None:
        with self.lock:
            for name, value in fields.items():
                setattr(entry, name, value)
            self._changed.add(entry.number)

    def save(self) -> None:
        """Blocks until the log has every change. If it raises, nothing may be done on them."""
        with self._saving, self.outlasting_outages():
            if self._lost:
                raise self._lost
            with self.lock:
                saved, self._changed = self._changed, set()
                page = self._page(saved).model_dump_json().encode()
            try:
                if not self._keeper.add_page(self._tenure, page):
                    self._let_go("goes on in another process")
            except BaseException:
                with self.lock:
                    self._changed |= saved
                raise
            self.durable = True

    def release(self, waits_for: str | None) -> None:
        if self._lost:
            raise self._lost
        if waits_for:
            self.save()
        with self.outlasting_outages():
            if not self._keeper.release(self._tenure, waits_for):
                self._let_go("goes on in another process")

    def abandon(self) -> None:
        """Once the lease lapses, any process resumes the run, as it would after a crash."""
        self._keeper.stop_renewing(self._tenure)

    @contextmanager
    def outlasting_outages(self) -> Generator[None]:
        try:
            yield
        except LogUnavailable as error:
            if self.durable:
                self._let_go(f"will be resumed once the log is back: {error}")
            raise

    def _let_go(self, why: str) -> NoReturn:
        self.abandon()
        self._lost = self.suspension = Suspended(f"run {self.run.id} {why}")
        raise self._lost

    def _page(self, numbers: set[int]) -> Page:
        return Page(
            start=None if self.durable else self.start,
            entries=[self._entries[number] for number in sorted(numbers)],
            steps=self.run.leash.steps,
            step_number=self.run.last_step_number,
            spent=self.run.leash.spent,
        )


def read_pages(keeper: Keeper, hold: Hold) -> list[Page]:
    return [Page.model_validate_json(page) for page in keeper.read_pages(hold)]
