"""The six agents under a supervisor."""

import json
from collections.abc import Callable
from typing import NamedTuple, cast

from ...streams.settings.models import ModelSettings
from .. import Judge, Supervisor
from ..models import Model, open_model
from . import jobs
from .briefs import outage, runbooks_for
from .faults import Prompt
from .forms import Form, Incident, Notes, Remedy, Report, RunbookSearch
from .injector import Injector
from .jobs import Answer, Brief, Job
from .simulated import STANDBY_SLIPS, SimulatedJudge, SimulatedModel


class Models(NamedTuple):
    primary: Model
    standby: Model
    judge: Model

    @classmethod
    def open(cls, settings: ModelSettings | None = None) -> "Models":
        """Without settings, the simulated ones."""
        if settings is None:
            primary = SimulatedModel("simulated-primary")
            standby = SimulatedModel("simulated-standby", STANDBY_SLIPS)
            return cls(primary, standby, SimulatedJudge("simulated-judge"))
        names = (settings.agent, settings.standby or settings.agent, settings.judge)
        return cls(*(open_model(settings, name) for name in names))

    @property
    def label(self) -> str:
        if self.primary.provider == "simulated":
            return "simulated model and judge"
        return f"{self.primary.name} judged by {self.judge.name}"

    @property
    def caveat(self) -> str:
        if self.primary.provider == "simulated":
            return "A simulation: the model and the judge are programs that err at fitted rates."
        return ""

    def check(self) -> None:
        """Raises `ModelError` now, rather than let every task fail for want of a model."""
        for model in {model.name: model for model in self}.values():
            model.check()


class Team:
    def __init__(
        self, bay: Supervisor, models: Models, injector: Injector, evidence_rules: bool = False
    ) -> None:
        def staff(job: Job[Brief, Answer]) -> Callable[[Brief], Answer]:
            recomputed = [job.follows_from_the_evidence] if evidence_rules else []
            return bay.role(
                name=job.name,
                standby=_agent(job, models.standby, injector),
                rules=[*job.structural_rules, *recomputed],
                judge=Judge(job.question, model=injector.judge(models.judge)),
                pure=True,
            )(_agent(job, models.primary, injector))

        self._classify = staff(jobs.A1)
        self._extract = staff(jobs.A2)
        self._pick_runbook = staff(jobs.A3)
        self._assess = staff(jobs.A4)
        self._plan = staff(jobs.A5)
        self._report = staff(jobs.A6)

    def handle(self, incident: Incident) -> Report:
        alert, service = incident.alert, incident.service
        kind = self._classify(incident).kind
        signature = self._extract(incident).signature
        search = RunbookSearch(alert=alert, signature=signature, runbooks=runbooks_for(kind))
        runbook = self._pick_runbook(search)
        impact = self._assess(outage(incident))
        plan = self._plan(Remedy(alert=alert, failed_service=service, runbook=runbook))
        notes = Notes(alert=alert, kind=kind, impact=impact, runbook=runbook.id, plan=plan)
        return self._report(notes)


def _agent(job: Job[Brief, Answer], model: Model, injector: Injector) -> Callable[[Brief], Answer]:
    def ask(prompt: Prompt) -> Form:
        role = "You are one of a team that handles IT incidents. Answer in JSON."
        system = "\n".join([role, *prompt.instructions.values()])
        return model.ask(json.dumps(prompt.brief), job.answer, system=system, temperature=0)

    def agent(brief: Brief) -> Answer:
        return cast(Answer, injector.answer(ask, Prompt(job.instructions, brief.model_dump())))

    return agent
