import numpy as np

from sickbay.detectors.compiler import WORTH_COMPILING, Loop, compiling_aside


def total(numbers):
    so_far = 0
    for number in numbers:
        so_far += number
    return so_far


def test_a_loop_is_compiled_only_once_it_has_had_enough_rows():
    loop = Loop(total)
    assert loop.for_rows(WORTH_COMPILING - 1) is total
    assert loop.for_rows(1) is loop.compiled is not total


def test_code_that_must_not_stall_is_interpreted_until_the_compiler_is_done():
    loop, compilations = Loop(total), []
    with compiling_aside(compilations.append):
        assert [loop.for_rows(WORTH_COMPILING)(np.arange(4)) for _ in range(2)] == [6, 6]
        assert not loop.compiled.overloads
        (compilation,) = compilations
        compilation()
        assert loop.for_rows(1) is loop.compiled
        assert loop.compiled(np.arange(4)) == 6
