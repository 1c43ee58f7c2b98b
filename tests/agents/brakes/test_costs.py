"""Cost is reserved before a call and settled after it."""

import asyncio
import contextlib
import subprocess
import sys
from decimal import Decimal

import pytest
from support.logs import logged

from sickbay.agents import RunStopped
from sickbay.agents.models import Model, ModelTimeout, Reply
from sickbay.streams.events.runs import ModelCall
from sickbay.streams.topics import REPLIES

A_DOLLAR_A_CALL = {"priced": {"input": 0, "output": 1000}}


class Simulated(Model):
    """Answers every prompt with 1,000 tokens in and 100 out."""

    calls = 0

    def complete(self, request):
        self.calls += 1
        return Reply("text", input_tokens=1000, output_tokens=100)


async def test_calls_made_at_once_cannot_all_pass_one_check(new_bay):
    bay, model = new_bay(guards={"cost_per_run": 2, "prices": A_DOLLAR_A_CALL}), Simulated("priced")
    with bay.run() as run:
        calls = (model.ask_async("?", max_tokens=1000) for _ in range(10))
        await asyncio.gather(*calls, return_exceptions=True)
    assert (model.calls, run.status) == (2, "cost_limit_exceeded")


def test_what_was_reserved_and_not_spent_is_free_again(new_bay):
    bay, model = new_bay(guards={"cost_per_run": 2, "prices": A_DOLLAR_A_CALL}), Simulated("priced")
    with pytest.raises(RunStopped, match="cost_per_run"), bay.run():
        [model.ask("?", max_tokens=1000) for _ in range(99)]
    assert [call.cost for call in bay.trail(ModelCall)] == [0.1] * 11


def test_a_call_that_times_out_pays_what_it_reserved(new_bay):
    class Silent(Model):
        def complete(self, request):
            raise ModelTimeout("no answer")

    bay = new_bay(guards={"cost_per_run": 2, "prices": A_DOLLAR_A_CALL})
    with bay.run() as run, pytest.raises(ModelTimeout):
        Silent("priced").ask("?", max_tokens=1000)
    assert run.leash.spent == 1


def test_a_known_model_is_priced_with_no_settings(bay):
    with bay.run():
        Simulated("gpt-4o-2024-08-06").ask("?")
    assert bay.trail(ModelCall)[0].cost == pytest.approx(0.0035)


def test_an_unknown_price_is_reported_and_under_a_limit_refused(new_bay, caplog):
    counting, limiting, model = new_bay(), new_bay(guards={"preset": "strict"}), Simulated("new-1")
    with counting.run():
        model.ask("?")
    assert counting.trail(ModelCall)[0].cost is None
    assert "the price of new-1 is not known" in caplog.text
    with pytest.raises(RunStopped, match=r"guards\.prices"), limiting.run():
        model.ask("?")
    assert model.calls == 1


def spends(bay, dollars):
    with contextlib.suppress(RunStopped), bay.spend(dollars):
        return True
    return False


def test_a_daily_budget_is_shared_by_all_under_the_place_where_it_is_set(new_bay):
    settings = {"guards": {"cost_per_day": 10}, "groups": {"own": {"guards": {"cost_per_day": 5}}}}
    first, second, own = (new_bay(group, **settings) for group in ("a", "b", "own"))
    assert spends(first, 6)
    first.close()
    assert [spends(second, 5), spends(second, 4), spends(own, 5)] == [False, True, True]


RACER = """
import sys
from decimal import Decimal
from sickbay.agents import RunStopped, Supervisor
bay, calls = Supervisor("g", guards={"cost_per_day": 10}, approvals={"monitor_seconds": 90}), 0
bay.client.log
print(flush=True), input()
try:
    while True:
        with bay.spend(0.07):
            calls += 1
except RunStopped as stop:
    assert "too little is left" in str(stop), stop
print(calls)
"""


def test_eight_racing_processes_never_reserve_past_one_budget(backend, up):
    if backend == "kafka":
        up("worker")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", RACER], **pipes) for _ in range(8)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    calls = sum(int(racer.communicate()[0]) for racer in racers)

    assert 10 - 8 * 0.07 <= calls * 0.07 <= 10
    assert len(logged(REPLIES)) >= 8


def test_with_the_monitor_down_a_process_spends_its_slice_and_no_more(kafka, up, new_bay):
    worker = up("worker")
    patient = {"guards": {"cost_per_day": 50}, "approvals": {"monitor_seconds": 3}}
    bay = new_bay(**patient)
    while not spends(bay, 0.1):
        assert worker.poll() is None
    worker.kill()
    assert [spends(bay, 0.1) for _ in range(12)] == [True] * 10 + [False] * 2


def test_what_the_user_prices_is_on_record_in_any_kind_of_number(bay):
    with bay.run("r"), bay.spend(at_most=Decimal("0.50")) as cost:
        cost.dollars = Decimal("0.12")
    (call,) = bay.trail(ModelCall)
    assert (call.run, call.model, call.cost) == ("r", "spend", 0.12)
