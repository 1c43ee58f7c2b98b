"""Supervisors for tests, with routes that a test can dictate."""

import asyncio
import functools
import inspect
import itertools
import json

import pytest

from sickbay.agents import Supervisor
from sickbay.agents.models import Model, Reply
from sickbay.streams.events.health import Review, Route
from sickbay.streams.payloads import read_payloads
from sickbay.streams.topics import ALERTS, OUTPUTS, REVIEWS
from support.logs import records, until

_revisions = itertools.count(1_000_000)


class Bay(Supervisor):
    """Decides nothing unless it is given a detector."""

    def __init__(self, group="g", **overrides):
        super().__init__(group, **{"health": {"detector": "none"}} | overrides)

    def dictate(self, agent, state="NORMAL", **fields):
        route = Route(
            group=self.group,
            agent=agent,
            state=state,
            previous="NORMAL",
            revision=next(_revisions),
            cause="test",
            reason="The test says so.",
            detector="none",
            source_offset=0,
            evidence=0,
            limit=1,
            baseline=1,
            **{"epoch": int(state == "ISOLATED"), "level": 1, "threshold": 0.85, "settled": False}
            | fields,
        )
        self.client.send(route)
        until(lambda: (seen := self.route(agent)) and seen.revision == route.revision)

    def events(self, topic, kind=None, /, **fields):
        self.flush()
        events = [topic.decode(value) for _, value in records(self.client.log, topic)]
        return [
            event
            for event in events
            if (kind is None or isinstance(event, kind))
            and all(getattr(event, name) == value for name, value in fields.items())
        ]

    def reviews(self, **fields):
        return self.events(REVIEWS, Review, **fields)

    def trail(self, kind, **fields):
        return self.events(OUTPUTS, kind, **fields)

    def alerts(self, **fields):
        return self.events(ALERTS, **fields)

    def payload(self, event, name):
        ref = event.payloads[name]
        return read_payloads(self.client.log, [ref])[ref.digest]


@pytest.fixture
def new_bay(fresh_folder):
    made = []
    yield lambda *args, **overrides: made.append(Bay(*args, **overrides)) or made[-1]
    for bay in made:
        bay.close()


@pytest.fixture
def bay(new_bay):
    return new_bay()


@pytest.fixture(params=["plain", "async"])
def kind(request):
    """Turns a plain function into one of the kind under test."""
    return as_async if request.param == "async" else lambda function: function


def as_async(function):
    @functools.wraps(function)
    async def asynchronous(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return asynchronous


async def result(outcome):
    return await outcome if inspect.isawaitable(outcome) else outcome


class ScriptedJudge(Model):
    """A simulated model that gives the replies it was handed, and then the last for ever."""

    provider = "simulated"

    def __init__(self, *replies):
        super().__init__("scripted")
        self.replies = list(replies)
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        text = reply if isinstance(reply, str) else json.dumps({"reason": "why", "score": reply})
        return Reply(text, input_tokens=20, output_tokens=5)


def is_good(output):
    return "good" in output


def good(question):
    return "good"


def bad(question):
    return "bad"


def crash(question):
    raise ConnectionError("the provider is down")
