"""`sickbay experiment`, and the statistics behind its tables."""

import sys
from pathlib import Path

import pytest

from sickbay.agents.incidents.study.arms import Assignment
from sickbay.agents.incidents.study.statistics import auroc, estimate, student
from sickbay.cli.main import main


@pytest.fixture
def experiment(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sickbay", "experiment", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def test_an_experiment_prints_every_table_and_says_that_it_is_a_simulation(experiment):
    printed = experiment("--scenario=d1", "--strategy=B1", "--strategy=b3", "--seeds=2")

    titles = ("AUROC", "Injection rates", "Who was blamed")
    for words in ("A simulation", "published", "B1 - B3", "6 of 20", *titles):
        assert words in printed
        assert words in Path(".sickbay/reports/experiment.html").read_text("utf-8")


def test_a_stopped_experiment_resumes_where_it_was(experiment, monkeypatch):
    work, worked = Assignment.work, []

    def stop_once_at_the_second(assignment):
        worked.append(assignment.seed)
        if worked == [1, 2]:
            raise KeyboardInterrupt
        return work(assignment)

    monkeypatch.setattr(Assignment, "work", stop_once_at_the_second)
    arguments = ("--scenario=judge", "--strategy=B0", "--seeds=2", "--jobs=1")
    experiment(*arguments)
    resumed = experiment(*arguments)
    assert worked == [1, 2, 2]

    assert experiment(*arguments, "--fresh") == resumed
    assert worked == [1, 2, 2, 1, 2]


def test_an_interval_is_students():
    mean, margin = estimate([1, None, 2, 3, 4, 5])
    assert (mean, margin) == (3, pytest.approx(1.963, abs=0.001))
    assert [student(n) for n in (11, 29, 120)] == pytest.approx([2.201, 2.045, 1.980], abs=0.001)
    assert estimate([7]) == (7, None)
    assert estimate([None]) is None


def test_auroc_counts_a_tie_as_half():
    assert auroc([0, 1], [1, 1]) == 0.75
    assert auroc([1], [0]) == 0
    assert auroc([], [1]) is None
