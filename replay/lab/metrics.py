"""The figures by which settings are compared. `sql/grades.sql` works them out."""

from dataclasses import dataclass

from .database import Database


@dataclass(frozen=True)
class Grade:
    """Lengths are in the clock's unit. What needs known incidents is None without them."""

    isolations: int
    out_of_service: float
    share_out_of_service: float
    false_isolations: int | None
    false_per_1000: float | None
    """Of the scores outside incidents."""
    incidents: int | None
    caught: int | None
    delay: float | None
    """This and the rest are means over incidents. A missed one counts with its whole length."""
    share_isolated: float | None
    """Of what was left of an incident once it was caught."""
    early_restores: float | None
    restore_delay: float | None


@dataclass(frozen=True)
class Totals:
    scores: int
    unjudged: int
    """Of those, how many the judge skipped or abstained on."""
    unobserved: int
    """Steps that an agent would have served in the replay, but really sat out with no probe."""
    span: float

    @property
    def support(self) -> float:
        """The share of the steps replayed for which the history has a whole score."""
        return (self.scores - self.unjudged) / (self.scores + self.unobserved)


def grades(db: Database) -> dict[int, Grade]:
    return {row.pop("variant"): Grade(**row) for row in db.table("grades").to_dicts()}


def totals(db: Database) -> Totals:
    query = """
        SELECT scores, unjudged, coalesce(last - first, 0) AS span,
            (SELECT coalesce(sum(steps), 0) FROM unobserved) AS unobserved
        FROM totals
    """
    return Totals(**db.sql(query).to_dicts()[0])
