"""A short run of benchmarks/faults.py, and proof that it can fail."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def findings(kafka_broker, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    faults = importlib.import_module("faults")
    parser = faults.parser()
    # In so short a run, `adaptive` may still be learning and decide nothing.
    parser.set_defaults(detector="window")
    return lambda options: faults.run(kafka_broker, parser.parse_args(options.split()))


def test_after_one_fault_of_each_kind_nothing_is_lost_or_counted_twice(findings):
    assert findings("--faults 12 --events 12000 --rate 1000 --pause 0.2") == []


def test_without_the_checks_for_repeats_the_suite_fails(findings):
    found = "\n".join(
        findings(
            "--only duplicate_records --faults 4 --events 4000 --pause 0 --without-repeat-checks"
        )
    )

    assert "decisions differ from the offline fold" in found
    assert "in DuckDB more than once" in found
