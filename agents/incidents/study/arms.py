"""The arms of an experiment, and the running of their shifts, which can be stopped and resumed."""

import hashlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ....detectors.limits import MAX_WINDOW
from ....streams.settings import Settings
from ....streams.settings.models import ModelSettings
from ....streams.settings.presets import Strategy
from ..jobs import JOBS
from ..outcome import Outcome
from ..scenarios import TASKS, scenario_named
from ..shift import Shift, scratch_supervisor
from ..team import Models

_UNWATCHED = {"health": dict.fromkeys(["window", "watch_at", "isolate_at"], MAX_WINDOW)}


@dataclass(frozen=True)
class Arm:
    scenario: str
    strategy: Strategy
    evidence_rules: bool = False
    judge_share: float | None = None
    """By default, the strategy's own."""

    def settings(self, group: str) -> dict[str, Any]:
        review = {} if self.judge_share is None else {"judge_share": self.judge_share}
        # The study never isolated a standby, so its strategies must not either.
        standbys = {f"{job.name}.standby": _UNWATCHED for job in JOBS if self.strategy != "default"}
        return {
            "strategy": self.strategy,
            "review": review,
            "groups": {group: {"agents": standbys}},
        }


class Assignment(NamedTuple):
    arm: Arm
    seed: int
    models: ModelSettings | None
    """None for the simulated ones."""

    def work(self) -> Outcome:
        """Every arm of a seed has the same group, so that the judge samples the same tasks."""
        arm, seed = self.arm, self.seed
        models = Models.open(self.models)
        group = f"seed{seed}"
        with scratch_supervisor(group, **arm.settings(group)) as bay:
            shift = Shift(bay, models, scenario_named(arm.scenario), seed, arm.evidence_rules)
            for _ in range(TASKS):
                shift.work()
            return shift.outcome()

    @property
    def file_name(self) -> str:
        """Differs with anything that would change the outcome."""
        scope = _resolved(self.arm)
        models = self.models and self.models.model_dump_json(exclude={"url", "api_key", "timeout"})
        digest = hashlib.sha256(repr((self.arm, scope, models, version("sickbay"))).encode())
        return f"{self.arm.scenario}-{self.arm.strategy}-{self.seed}-{digest.hexdigest()[:12]}.json"


Outcomes = Mapping[Arm, Sequence[Outcome]]
"""For each arm, in the order of the seeds."""


@dataclass(frozen=True)
class Runner:
    folder: Path
    """Each finished shift is kept here, and is not run again."""
    models: ModelSettings | None = None
    jobs: int = 1
    progress: Callable[[int, int], None] = field(default=lambda done, total: None)

    def run(self, arms: Sequence[Arm], seeds: Sequence[int], fresh: bool = False) -> Outcomes:
        # Seed by seed, so that the shifts that are done can be compared, wherever it is stopped.
        wanted = [Assignment(arm, seed, self.models) for seed in seeds for arm in arms]
        files = {each: self.folder / each.file_name for each in wanted}
        pending = [(each, file) for each, file in files.items() if fresh or not file.exists()]
        if pending:
            Models.open(self.models).check()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.progress(len(files) - len(pending), len(files))
        for done, _ in enumerate(self._work(pending), len(files) - len(pending) + 1):
            self.progress(done, len(files))
        return {
            arm: [_load(files[Assignment(arm, seed, self.models)]) for seed in seeds]
            for arm in arms
        }

    def _work(self, pending: Sequence[tuple[Assignment, Path]]) -> Iterator[None]:
        if min(self.jobs, len(pending)) <= 1:
            yield from map(_work_and_keep, pending)
            return
        with multiprocessing.get_context("spawn").Pool(self.jobs, _leave_ctrl_c_to_parent) as pool:
            yield from pool.imap_unordered(_work_and_keep, pending)


@cache
def _resolved(arm: Arm) -> str:
    return Settings.model_validate(arm.settings("any")).scope().model_dump_json()


def _leave_ctrl_c_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _work_and_keep(job: tuple[Assignment, Path]) -> None:
    assignment, file = job
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(assignment.work().model_dump_json())
    draft.replace(file)


def _load(file: Path) -> Outcome:
    return Outcome.model_validate_json(file.read_bytes())
