"""Keeps outputs that are not used out of a session of the OpenAI Agents SDK."""

from typing import Any, Protocol, Self


class Session(Protocol):
    session_id: str

    async def get_items(self, limit: int | None = None) -> list[Any]: ...
    async def add_items(self, items: list[Any]) -> None: ...


class Draft:
    """The session as one attempt sees it: what it adds stays here."""

    def __init__(self, session: Session, history: list[Any]) -> None:
        self.session_id = session.session_id
        self.session_settings = getattr(session, "session_settings", None)
        self.added: list[Any] = []
        self._history = history

    async def get_items(self, limit: int | None = None) -> list[Any]:
        items = self._history + self.added
        return items if limit is None else items[max(0, len(items) - limit) :]

    async def add_items(self, items: list[Any]) -> None:
        self.added += items

    async def pop_item(self) -> Any:
        return self.added.pop() if self.added else None

    async def clear_session(self) -> None:
        self._history, self.added = [], []


class Drafts:
    """One draft for each attempt at a turn. With no session, there are none."""

    def __init__(self, session: Session | None, history: list[Any]) -> None:
        self.history = history
        self._session = session
        self._attempts: list[tuple[Draft, object]] = []

    @classmethod
    async def of(cls, session: Session | None) -> Self:
        return cls(session, await session.get_items() if session else [])

    def new(self) -> Draft | None:
        return Draft(self._session, self.history) if self._session else None

    def attach(self, draft: Draft | None, result: object) -> None:
        if draft:
            self._attempts.append((draft, result))

    async def commit(self, used: object) -> None:
        for draft, result in self._attempts:
            if self._session and result is used:
                await self._session.add_items(draft.added)
