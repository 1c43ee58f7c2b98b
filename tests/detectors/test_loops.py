"""Which sequences of tool calls are loops."""

import doctest

import pytest

from sickbay.detectors import loops
from sickbay.detectors.guards import over_cost, over_steps, under_floor
from sickbay.detectors.loops import Call, LoopWatch


def stopped_at(calls, **rules):
    watch = LoopWatch(**rules)
    return next((number for number, call in enumerate(calls, 1) if watch.see(call)), None)


def read(tool, result=0):
    return Call(tool, "", "read", result)


def write(tool, arguments="", resource=None):
    return Call(tool, arguments, "write", resource=resource)


def test_the_example_in_the_docstring_holds():
    assert doctest.testmod(loops) == (0, 2)


@pytest.mark.parametrize("length", range(1, 7))
def test_a_cycle_is_found_when_its_third_round_ends(length):
    cycle = [read(f"tool{number}") for number in range(length)]
    assert stopped_at([read("first"), *cycle * 9]) == 1 + 3 * length


def test_repeats_that_other_work_interrupts_are_no_loop():
    assert not stopped_at(
        [c for n in range(50) for c in (read("ls"), read("ls"), write("edit", n))]
    )


def test_a_changing_result_excuses_a_read_until_it_stops_changing():
    assert stopped_at([read("status", min(number, 20)) for number in range(1, 30)]) == 22


def test_a_changing_read_does_not_excuse_the_write_beside_it():
    assert stopped_at([c for n in range(9) for c in (read("stock", n), write("restock"))]) == 6


def test_polling_is_no_loop_even_with_one_answer_and_a_sleep_between():
    assert not stopped_at(
        [Call("status", "", "poll"), read("sleep")] * 50, steps_without_progress=4
    )


def test_polling_does_not_excuse_starting_the_same_job_again():
    assert stopped_at([write("deploy"), Call("status", "", "poll")] * 9) == 6


def test_strict_stops_writes_on_one_resource_whatever_their_arguments():
    calls = [write("set", number, resource=number % 2) for number in range(9)]
    assert (stopped_at(calls), stopped_at(calls, resource_repeats=3)) == (None, 5)


def test_strict_stops_searches_that_bring_nothing_new():
    calls = [Call("search", number, "read", "no results") for number in range(9)]
    assert (stopped_at(calls), stopped_at(calls, steps_without_progress=4)) == (None, 5)


def test_each_limit_allows_exactly_its_value():
    assert not any((over_steps(8, 8), over_cost(2, 2), under_floor(0.7, 0.7)))
    assert not any((over_cost(99, None), under_floor(None, 0.7)))
    assert all((over_steps(9, 8), over_cost(2.01, 2), under_floor(0.69, 0.7)))
