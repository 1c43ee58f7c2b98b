"""Fixtures for real Kafka. Where a service cannot be had its tests skip, but never in CI."""

import os
import uuid

import pytest

from support import processes
from support.broker import Broker, Unavailable


@pytest.fixture(scope="session")
def kafka_broker(tmp_path_factory):
    """Shared by all tests, so one that stops it must start it again."""
    try:
        with Broker(tmp_path_factory.mktemp("kafka")) as broker:
            yield broker
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def kafka_url(request):
    """Set TEST_KAFKA_URL to use a broker that is already running."""
    return os.environ.get("TEST_KAFKA_URL") or request.getfixturevalue("kafka_broker").url


@pytest.fixture
def kafka(kafka_url, fresh_folder, monkeypatch):
    """Moves the test, and any process that it starts, to topics of its own on the broker."""
    monkeypatch.setenv("SICKBAY_URL", kafka_url)
    monkeypatch.setenv("SICKBAY_KAFKA__PREFIX", f"test-{uuid.uuid4().hex[:12]}")
    monkeypatch.setenv("SICKBAY_KAFKA__PARTITIONS", "2")
    monkeypatch.setenv("SICKBAY_KAFKA__CHECKPOINT_SECONDS", "0.5")
    monkeypatch.setenv("SICKBAY_KAFKA__SESSION_SECONDS", "3")
    # A busy test machine is not an outage.
    monkeypatch.setenv("SICKBAY_KAFKA__TIMEOUT", "30")


@pytest.fixture(params=["embedded", "kafka"])
def backend(request):
    """Runs the test once on each backend; `load_settings()` picks it up."""
    if request.param == "kafka":
        request.getfixturevalue("kafka")
    return request.param


@pytest.fixture
def up():
    """`up("worker")` starts that part of `sickbay up`, and `up()` all. It ends with the test."""
    started = []

    def start(*parts, **options):
        started.append(processes.start(*parts, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI. {report.longrepr[2]}"
    return report
