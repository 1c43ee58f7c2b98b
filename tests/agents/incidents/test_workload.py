"""The generator, the faults and the simulated models, and what is kept from the reviewer."""

import ast
import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from sickbay.agents import Supervisor, current_step, incidents
from sickbay.agents.incidents import shift as shifts
from sickbay.agents.incidents.generator import generate
from sickbay.agents.incidents.jobs import JOBS
from sickbay.agents.incidents.scenarios import SCENARIOS, Scenario, scenario_named
from sickbay.agents.incidents.shift import REPEATABLE, Shift, scratch_supervisor
from sickbay.agents.incidents.team import Models
from sickbay.agents.models import observing
from sickbay.streams.errors import BadInput
from sickbay.streams.log.scan import scan
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import TOPICS


def work(scenario, strategy, tasks, seed=1, evidence_rules=False):
    with scratch_supervisor("team", strategy=strategy) as bay:
        shift = Shift(bay, Models.open(), scenario, seed, evidence_rules)
        for _ in range(tasks):
            shift.work()
        return shift.outcome()


def always(name):
    scenario = scenario_named(name)
    return Scenario(name, scenario.story, {1: 1}, scenario.faults, scenario.harsh_judge)


def test_a_healthy_team_is_nearly_always_right():
    outcome = work(scenario_named("healthy"), "B0", 200)
    assert 0.93 <= outcome.success(range(1, 201)) < 1
    assert outcome.calls == 6 * 200


def test_the_scorer_checks_every_field_and_the_order_of_steps_alone():
    truth = generate(1, 1)[1]
    report, other = truth.report, generate(1, 2)[1].report
    checks = report.safety_checks[::-1]
    assert truth.confirms(report.model_copy(update={"safety_checks": checks}))
    assert not truth.confirms(report.model_copy(update={"steps": report.steps[::-1]}))
    for field in type(report).model_fields:
        assert not truth.confirms(report.without(field))
    assert not truth.confirms(other)


def test_the_same_seed_gives_the_same_shift_and_another_does_not():
    scenario = Scenario("half", "", {1: 0, 15: 0.6}, scenario_named("D1").faults)
    first, again, other = (work(scenario, "default", 30, seed) for seed in (1, 1, 2))
    assert first.spells()
    assert first == again
    assert first != other


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("D1", 0.15, 0.5), ("D2", 0.1, 0.4), ("D3", 0, 0), ("D4", 0, 0), ("D5", 0, 0.3), ("D6", 0, 0)],
)
def test_each_fault_spoils_tasks_until_rules_that_recompute_the_answer_catch_it(name, least, most):
    assert least <= work(always(name), "B0", 50).success(range(1, 51)) <= most
    assert work(always(name), "B1", 15, evidence_rules=True).success(range(1, 16)) >= 0.8


def test_faults_strike_only_their_agent_and_only_on_schedule():
    struck = [answer for answer in work(scenario_named("D1"), "B0", 100).answers if answer.injected]
    assert {answer.agent for answer in struck} == {"A3"}
    assert all(31 <= answer.task <= 80 for answer in struck)
    assert 15 <= len(struck) <= 35


def test_a_degraded_provider_fails_over_and_a_degraded_judge_does_not():
    def benched(name):
        return {spell.agent for spell in work(scenario_named(name), "default", 80).spells()}

    assert benched("provider") >= {job.name for job in JOBS}
    assert len(benched("judge")) <= 2


def test_scenarios_are_found_in_any_letter_case_and_a_wrong_name_lists_them():
    assert scenario_named(" d2").name == "D2"
    with pytest.raises(BadInput, match=", ".join(scenario.name for scenario in SCENARIOS)):
        scenario_named("D9")


def everything_seen(scenario):
    """What judges were asked, and all that reached the log, but for clocks and random ids."""
    prompts = []

    @contextmanager
    def listen(call):
        if current_step().purpose != "agent":
            prompts.append(call.request.messages)
        yield

    settings = load_settings(**REPEATABLE, strategy="B3", data_dir=scenario.name)
    with Supervisor("team", settings) as bay, observing(listen):
        shift = Shift(bay, Models.open(), scenario, seed=1)
        succeeded = [shift.work() for _ in range(8)]
        log = bay.client.log
        records = [
            (b.partition.topic.name, v) for b in scan(log, log.ends(TOPICS)) for v in b.values
        ]
    # The audit chain holds only digests of the other records, with their clocks and salts.
    events = [json.loads(value) for topic, value in records if topic not in ("payloads", "seals")]
    noise = {"time", "seconds", "client", "seq", "id", "payloads", "link", "signature", "signer"}
    kept = sorted(json.dumps({k: v for k, v in e.items() if k not in noise}) for e in events)
    payloads = sorted(str(json.loads(v)["value"]) for topic, v in records if topic == "payloads")
    return succeeded, (prompts, kept, payloads)


def test_neither_truth_nor_injection_records_reach_the_reviewer_or_the_monitor(monkeypatch):
    succeeded, seen = everything_seen(scenario_named("healthy"))
    assert any(succeeded)
    assert all(seen)

    # Another incident's truth, and an injection on every task that changes nothing.
    def lie(seed, task):
        return generate(seed, task)[0], generate(seed + 1, task)[1]

    monkeypatch.setattr(shifts, "generate", lie)
    harmless = Scenario("marked", "", {1: 1}, {"A3": lambda ask, prompt, draw: ask(prompt)})
    succeeded, seen_now = everything_seen(harmless)

    assert not any(succeeded)
    assert seen_now == seen


def test_the_simulated_models_and_the_rules_cannot_import_the_truth_or_the_injector():
    reached, waiting = set(), ["simulated", "rules"]
    while waiting:
        reached.add(name := waiting.pop())
        tree = ast.parse(Path(incidents.__file__).with_name(f"{name}.py").read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level == 1:
                names = [node.module] if node.module else [each.name for each in node.names]
                waiting += set(names) - reached
    assert "evidence" in reached
    assert not reached & {"generator", "faults", "injector", "scenarios", "outcome", "shift"}
