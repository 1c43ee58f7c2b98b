"""Recognising an event that the log holds twice, for readers that take one event at a time."""

from .events.base import Event, Value


class Seen(Value):
    """Of one partition: the latest clients' high-water marks, and the latest ids."""

    clients: dict[str, int] = {}
    ids: dict[str, None] = {}

    def is_new(self, event: Event, memory: int) -> bool:
        """Notes the event too, in place, keeping at most `memory` clients and as many ids."""
        new = True
        if event.client and event.seq is not None:
            mark = self.clients.pop(event.client, -1)
            self.clients[event.client] = max(mark, event.seq)
            new = event.seq > mark
        if event.id:
            name = f"{type(event).__name__} {event.group} {event.id}"
            new = new and name not in self.ids
            self.ids[name] = None
        for known in (self.clients, self.ids):
            if len(known) > memory:
                del known[next(iter(known))]
        return new
