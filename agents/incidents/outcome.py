"""What came of a shift: the supervisor's own log, set against the truth."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...streams.events.base import Alert, Event
from ...streams.events.health import Review, Route, State, StepMode
from ...streams.events.runs import ModelCall, Output, Takeover
from .generator import generate
from .injector import Attempt, task_of


class Score(NamedTuple):
    task: int
    agent: str
    mode: StepMode
    score: float | None
    rules: float | None
    judge: float | None


class Answer(NamedTuple):
    task: int
    agent: str
    injected: bool
    right: bool


class Standing(NamedTuple):
    task: int
    agent: str
    state: State


class Mark(NamedTuple):
    task: int
    role: str
    kind: Literal["Standby", "Takeover", "Probe"]


class Spell(NamedTuple):
    """A stretch out of service, by the tasks that began it and, if one did, ended it."""

    agent: str
    start: int
    end: int | None


class Outcome(BaseModel):
    v: Literal[1] = 1
    succeeded: list[bool]
    """For each task, from the first."""
    thresholds: list[tuple[int, float]] = []
    """The watched agent's, by the task from which each held."""
    answers: list[Answer] = []
    scores: list[Score] = []
    standings: list[Standing] = []
    marks: list[Mark] = []
    alerts: list[str] = []
    calls: int = 0
    tokens: int = 0

    def add_answers(self, seed: int, attempts: Mapping[tuple[int, str], Attempt]) -> None:
        truths = {task: generate(seed, task)[1] for task in {task for task, _ in attempts}}
        for (task, agent), (injected, answer) in sorted(attempts.items()):
            self.answers.append(Answer(task, agent, injected, truths[task].confirms(answer)))

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Review(task=str(run), agent=agent, mode=mode):
                    parts = (event.score, event.rules, event.judge)
                    self.scores.append(Score(task_of(run), agent, mode, *parts))
                case Route(task=str(run), agent=agent):
                    self.standings.append(Standing(task_of(run), agent, event.state))
                case Takeover(run=run, role=role):
                    self.marks.append(Mark(task_of(run), role, "Takeover"))
                case Output(run=run, role=role, mode="probe"):
                    self.marks.append(Mark(task_of(run), role, "Probe"))
                case Output(run=run, role=role, mode="live", standby=True):
                    self.marks.append(Mark(task_of(run), role, "Standby"))
                case ModelCall():
                    self.calls += 1
                    self.tokens += (event.input_tokens or 0) + (event.output_tokens or 0)
                case Alert(kind=kind):
                    self.alerts.append(kind)
                case _:
                    pass

    def success(self, tasks: range) -> float:
        done = self.succeeded[tasks.start - 1 : tasks.stop - 1]
        return sum(done) / len(done)

    def spells(self) -> list[Spell]:
        spells: list[Spell] = []
        starts: dict[str, int] = {}
        for task, agent, state in self.standings:
            if state in ("ISOLATED", "PROBING"):
                starts.setdefault(agent, task)
            elif agent in starts:
                spells.append(Spell(agent, starts.pop(agent), task))
        return spells + [Spell(agent, start, None) for agent, start in starts.items()]

    @property
    def takeovers(self) -> int:
        return sum(mark.kind == "Takeover" for mark in self.marks)
