import asyncio
import threading

import pytest
from support.supervision import good, is_good

from sickbay.agents import RunStopped, current_step
from sickbay.streams.events.runs import Output, RunFinished


def plain(*script):
    def agent(question):
        for item in script:
            if isinstance(item, Exception):
                raise item
            yield item() if callable(item) else item

    return agent


def asynchronous(*script):
    async def agent(question):
        for chunk in plain(*script)(question):
            await asyncio.sleep(0)
            yield chunk

    return agent


@pytest.fixture(params=[plain, asynchronous])
def says(request):
    return request.param


async def pull(stream):
    return await anext(stream, None) if hasattr(stream, "__anext__") else next(stream, None)


async def read(stream, into=None):
    chunks = [] if into is None else into
    while (chunk := await pull(stream)) is not None:
        chunks.append(chunk)
    return chunks


async def test_chunks_pass_through_at_once_and_are_reviewed_whole_at_the_end(bay, says):
    answer = bay.role("answer", rules=is_good)(says("go", lambda: current_step().mode[:0], "od"))

    with bay.run("r"):
        stream = answer("why?")
    assert await pull(stream) == "go"
    assert current_step() is None
    assert bay.reviews() == []
    assert await read(stream) == ["", "od"]

    assert [(review.task, review.score) for review in bay.reviews()] == [("r", 1)]
    assert bay.payload(bay.trail(Output, used=True)[0], "output") == "good"


@pytest.mark.parametrize("script", [(ConnectionError(),), ()])
@pytest.mark.parametrize("standby", [plain("good"), asynchronous("good"), good])
def test_a_standby_takes_over_before_the_first_chunk(bay, says, script, standby):
    answer = bay.role("answer", standby=standby, rules=is_good, pure=True)(says(*script))

    stream = answer("why?")
    assert (list(stream) if says is plain else asyncio.run(read(stream))) == ["good"]
    assert [(r.mode, r.score) for r in bay.reviews()] == [("live", 0), ("takeover", 1)]


@pytest.mark.parametrize(
    ("script", "error"), [(("ba", ConnectionError()), ConnectionError), (("ba",), RunStopped)]
)
async def test_after_the_first_chunk_a_failure_counts_but_is_not_taken_over(
    bay, says, script, error
):
    answer = bay.role("answer", standby=says("good"), rules=is_good, pure=True)(says(*script))
    chunks = []

    with pytest.raises(error):
        await read(answer("why?"), chunks)

    assert chunks == ["ba"]
    assert [(review.agent, review.score) for review in bay.reviews()] == [("answer", 0)]
    assert [(output.used, output.failed) for output in bay.trail(Output)] == [(True, True)]


async def test_a_reader_who_leaves_closes_the_agent_and_costs_it_nothing(bay):
    closed = []

    @bay.role(rules=is_good)
    def first(question):
        try:
            yield from "abc"
        finally:
            closed.append(current_step().agent)

    @bay.role(rules=is_good)
    async def second(question):
        try:
            yield "a"
        finally:
            closed.append(current_step().agent)

    one, two = first("why?"), second("why?")
    await pull(one), await pull(two)
    one.close(), await two.aclose()

    assert closed == ["first", "second"]
    assert bay.reviews() == []
    assert [event.status for event in bay.trail(RunFinished)] == ["cancelled"] * 2


async def test_a_stream_that_stalls_before_its_first_chunk_is_taken_over(bay):
    never = threading.Event()

    async def stalls(question):
        yield await asyncio.Event().wait()

    options = {"standby": plain("good"), "pure": True, "timeout": 0.3}
    assert await read(bay.role("plain", **options)(plain(never.wait))("why?")) == ["good"]
    assert await read(bay.role("async", **options)(stalls)("why?")) == ["good"]
    never.set()


async def test_a_probe_is_read_to_its_end_and_none_of_it_reaches_the_stream(new_bay, says):
    bay = new_bay(health={"detector": "none", "probe_every": 1})
    bay.dictate("answer", "ISOLATED")
    options = {"standby": says(1, 2), "rules": lambda total: total == 3, "extract": sum}
    answer = bay.role("answer", **options, pure=True)(says(0, 0, 3))

    assert await read(answer("why?")) == [1, 2]

    await bay.asettle()
    assert [(r.mode, r.score) for r in bay.reviews()] == [("live", 1), ("probe", 1)]
