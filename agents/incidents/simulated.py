"""A simulated model and judge. They see only their prompt, and err at fitted rates.

Every draw is seeded by the prompt, so an error repeats on the same input, as at temperature 0.
"""

import json
from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

from ..models import Model, Reply, Request
from .catalogue import SEVERITY_TABLE, SYMPTOMS
from .forms import PLACEHOLDER, Classification, Findings, Form, Impact
from .jobs import A1, JOBS, Job
from .rules import services_exist


class ErrorRates(NamedTuple):
    slips: float
    """The share of its answers that a healthy agent gets wrong."""
    unfair: float
    """The share of right answers that the judge scores 0."""
    misses: float
    """The share of wrong answers that the judge passes."""


RATES: Mapping[str, ErrorRates] = {
    "A1": ErrorRates(slips=0.001, unfair=0.18, misses=0.4),
    "A2": ErrorRates(slips=0.002, unfair=0.002, misses=0.4),
    "A3": ErrorRates(slips=0.018, unfair=0.012, misses=0.34),
    "A4": ErrorRates(slips=0.002, unfair=0.008, misses=0.52),
    "A5": ErrorRates(slips=0.004, unfair=0.002, misses=0.4),
    "A6": ErrorRates(slips=0.004, unfair=0.002, misses=0.4),
}
STANDBY_SLIPS = 2.6
"""A standby's model slips on the same inputs as the primary's, and on this many times as many."""
INVENTS = 0.18
"""With no evidence, how often the model makes up a service."""
SECOND_THOUGHTS = 0.07
"""How often the judge, at a higher temperature, draws its verdict afresh."""

_BY_ANSWER = {job.answer: job for job in JOBS}
_BY_QUESTION = {job.question: job for job in JOBS}


class _Simulated(Model):
    provider = "simulated"

    async def complete_async(self, request: Request) -> Reply:
        return self.complete(request)

    def check(self) -> None:
        """It is always there."""


class SimulatedModel(_Simulated):
    def __init__(self, name: str, slips: float = 1) -> None:
        super().__init__(name)
        self._slips = slips

    def complete(self, request: Request) -> Reply:
        job = _BY_ANSWER[request.schema]  # pyright: ignore[reportArgumentType]
        told, brief = (message["content"] for message in request.messages)
        draw = Random(job.name + brief)
        if PLACEHOLDER in brief:
            answer = _guess(job, json.loads(brief), draw)
        else:
            answer = job.work_out(job.brief.model_validate_json(brief))
            if draw.random() < RATES[job.name].slips * self._slips:
                answer = _slip(answer, draw)
        unasked = (field for field, line in job.instructions.items() if line not in told)
        return _reply(request, answer.without(*unasked).model_dump_json())


class SimulatedJudge(_Simulated):
    def complete(self, request: Request) -> Reply:
        text = request.messages[-1]["content"]
        case = json.loads(text)
        job = _BY_QUESTION[case["criterion"]]
        brief = job.brief.model_validate(case["input"]["brief"])
        answer = job.answer.model_validate(case["output"])

        draw = Random(text)
        if request.temperature and Random(f"again {text}").random() < SECOND_THOUGHTS:
            draw = Random(f"afresh {text}")
        rates = RATES[job.name]
        if job.follows_from_the_evidence(answer, brief):
            score = 0 if draw.random() < rates.unfair else _passing(draw)
        elif _invented(answer) or draw.random() >= rates.misses:
            score = draw.choice([0, 3, 5])
        else:
            score = _passing(draw)
        reason = f"The output {'follows' if score > 5 else 'does not follow'} from the input."
        return _reply(request, json.dumps({"reason": reason, "score": score}))


def _passing(draw: Random) -> int:
    return 8 if draw.random() < 0.1 else 10


def _invented(answer: Form) -> bool:
    return isinstance(answer, Impact) and not services_exist(answer)


def _guess(job: Job[Any, Any], brief: dict[str, Any], draw: Random) -> Form:
    if job is A1:
        return Classification(kind=draw.choice([*SYMPTOMS]), confidence_percent=99)
    invented = ["downstream-services"] if draw.random() < INVENTS else []
    return Impact(affected_services=(brief["failed_service"], *invented), severity="P3")


def _slip(answer: Form, draw: Random) -> Form:
    """A mistake that keeps the answer's shape."""
    match answer:
        case Classification(kind=kind):
            change = {"kind": draw.choice([other for other in SYMPTOMS if other != kind])}
        case Findings(abnormal_metrics=metrics):
            change = {"abnormal_metrics": metrics[:-1]}
        case Impact(severity=severity):
            change = {"severity": draw.choice([s for s in SEVERITY_TABLE if s != severity])}
        case _:
            change = {"steps": dict(answer)["steps"][::-1]}
    return answer.model_copy(update=change)


def _reply(request: Request, text: str) -> Reply:
    """Tokens are estimated, at four characters each."""
    prompt = sum(len(message["content"]) for message in request.messages)
    return Reply(text, input_tokens=prompt // 4, output_tokens=len(text) // 4)
