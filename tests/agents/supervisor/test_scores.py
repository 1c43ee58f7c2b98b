import math

import pytest
from support.logs import run_script, until
from support.supervision import bad, good, is_good

from sickbay.agents import Agent
from sickbay.streams.errors import BadInput
from sickbay.streams.events.health import SettingsApplied
from sickbay.streams.topics import REVIEWS


def test_bare_scores_isolate_an_agent_and_probes_restore_it(new_bay):
    bay = new_bay(health={"detector": "window"})

    for task in range(4):
        bay.score(agent="mine", value=0.1, run=task)
    bay.settle()
    assert not bay.route("mine").serving

    for _ in range(3):
        bay.score(agent="mine", value=1, probe=True)
    bay.settle()
    assert bay.route("mine").state == "NORMAL"


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ({"value": 9.2e124}, "off the scale of 'score', 0 to 1"),
        ({"value": 90}, "off the scale"),
        ({"value": math.nan}, "off the scale"),
        ({"value": 0, "signal": "stars"}, "off the scale of 'stars', 1 to 5"),
        ({"value": "1"}, "must be a number"),
        ({"value": 1, "run": object()}, "a run's id must be text or a number"),
        ({"value": 1, "role": lambda: None}, "a role's name must be text or a number"),
        ({"value": 1, "run": None}, "needs agent="),
    ],
)
def test_a_score_off_its_scale_is_refused_at_once(new_bay, score, message):
    bay = new_bay(signals={"stars": {"low": 1, "high": 5}})
    with pytest.raises(BadInput, match=message):
        bay.score(**{"run": "r"} | score)


class TestLateFeedback:
    def serve(self, bay):
        """A standby serves `answer` in its epoch 2, and is isolated and restored afterwards."""
        bay.dictate("spare", epoch=2)
        standby = Agent(good, name="spare", version="v2")
        answer = bay.role("answer", standby=standby, rules=is_good, pure=True)(bad)
        polish = bay.role("polish")(good)
        with bay.run(7, session="thread"):
            polish(answer("why?"))
        bay.dictate("spare", epoch=4)

    def credited(self, bay):
        reviews = bay.reviews(signal="thumbs")
        return [(r.agent, r.version, r.epoch, r.standby, r.task, r.session) for r in reviews]

    SPARE = ("spare", "v2", 2, True, "7", "thread")
    POLISH = ("polish", None, 0, False, "7", "thread")

    def test_it_goes_to_the_agents_versions_and_epochs_that_served(self, bay, monkeypatch):
        self.serve(bay)
        monkeypatch.setattr(bay.client.log, "find", None)
        bay.score(run=7, signal="thumbs", value=0)
        assert self.credited(bay) == [self.SPARE, self.POLISH]

    def test_another_process_finds_them_in_the_log_before_it_exits(self, backend, new_bay):
        self.serve(bay := new_bay())
        run_script("""
            from sickbay.agents import Supervisor
            Supervisor("g").score(run=7, role="answer", signal="thumbs", value=0)
        """)
        assert self.credited(bay) == [self.SPARE]
        assert len(bay.events(REVIEWS, SettingsApplied)) == (not bay.settings.url)

    def test_it_waits_for_a_run_that_is_not_in_the_log_yet(self, bay, new_bay):
        elsewhere = new_bay()
        elsewhere.score(run=7, signal="thumbs", value=0)
        elsewhere.flush()

        self.serve(bay)

        assert until(lambda: self.credited(bay)[1:]) == [self.POLISH]

    def test_feedback_for_no_run_of_the_group_raises_an_alert(self, bay, new_bay):
        self.serve(bay)
        stranger = new_bay("another")
        stranger.score(run=7, signal="thumbs", value=0)
        stranger.close()

        [alert] = bay.alerts(kind="unmatched_feedback")
        assert "thumbs=0 for run 7 was credited to nobody" in alert.message
        assert self.credited(bay) == []


def test_forked_workers_serve_and_score(bay):
    run_script("""
        from sickbay.agents import Supervisor
        bay = Supervisor("g")
        answer = bay.role("answer")(lambda: "good")
        answer()
        for worker in range(2):
            if os.fork() == 0:
                with bay.run(worker):
                    answer()
                bay.score(run=worker, signal="thumbs", value=1)
                bay.settle()
                sys.exit()
            assert os.wait()[1] == 0
    """)
    assert len(bay.reviews(signal="score")) == 3
    assert [review.task for review in bay.reviews(signal="thumbs")] == ["0", "1"]
