"""Who degrades, how, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...streams.errors import BadInput
from . import faults
from .faults import Fault

TASKS = 100
DEGRADED = range(31, 81)

Schedule = Mapping[int, float]
"""The injection probability from each task on."""

_RAMP: Schedule = {1: 0, 31: 0.1, 46: 0.5, 61: 0.8, 81: 0}
_SLOW_RAMP: Schedule = {1: 0, 31: 0.1, 41: 0.3, 51: 0.5, 66: 0.8, 81: 0}
_STEP: Schedule = {1: 0, 31: 0.5, 81: 0}


@dataclass(frozen=True)
class Scenario:
    name: str
    story: str
    schedule: Schedule
    faults: Mapping[str, Fault] = field(default_factory=dict[str, Fault])
    """By agent."""
    harsh_judge: bool = False

    def probability(self, task: int) -> float:
        """After the last task, the schedule begins again."""
        place = (task - 1) % TASKS + 1
        return self.schedule[max(start for start in self.schedule if start <= place)]

    @property
    def watched(self) -> str:
        """The agent whose timeline tells the story."""
        return next(iter(self.faults), "A3")


_SINGLE = (
    Scenario("D1", "A3 drops an instruction", _RAMP, {"A3": faults.dropped_instruction}),
    Scenario("D2", "A4 ignores its evidence", _SLOW_RAMP, {"A4": faults.ignored_evidence}),
    Scenario("D3", "A2 misreads a tool result", _RAMP, {"A2": faults.misread_tool_result}),
    Scenario("D4", "A5 skips a safety check", _RAMP, {"A5": faults.skipped_procedure}),
    Scenario("D5", "A1 guesses with confidence", _RAMP, {"A1": faults.overconfidence}),
    Scenario("D6", "A6 leaves its report unfinished", _RAMP, {"A6": faults.incomplete_output}),
)
_EVERY_PRIMARY = {agent: fault for one in _SINGLE for agent, fault in one.faults.items()}
_WITH_STANDBY = dict.fromkeys(["A3", "A3.standby"], faults.dropped_instruction)

SCENARIOS = (
    *_SINGLE,
    Scenario("judge", "the judge fails good outputs", _STEP, harsh_judge=True),
    Scenario("standby", "A3 and its standby both drop an instruction", _RAMP, _WITH_STANDBY),
    Scenario("provider", "the model behind every primary degrades", _STEP, _EVERY_PRIMARY),
    Scenario("healthy", "nothing degrades", {1: 0}),
)


def scenario_named(name: str) -> Scenario:
    for scenario in SCENARIOS:
        if scenario.name.lower() == name.strip().lower():
            return scenario
    raise BadInput(f"no scenario {name!r}; choose from {', '.join(s.name for s in SCENARIOS)}")
