import pytest
from typer.testing import CliRunner

from sickbay.agents import Supervisor
from sickbay.cli.main import build
from sickbay.streams.errors import SickbayError


def sickbay(*words):
    return CliRunner().invoke(build(), words, catch_exceptions=False).output


@pytest.fixture
def bay():
    with Supervisor("support") as bay:
        bay.score(agent="answer", value=1)
        bay.settle()
        yield bay


def test_an_operators_word_reaches_a_running_agent(bay):
    assert "(drill)" in sickbay("isolate", "answer", "--note", "drill")
    bay.settle()
    assert bay.route("answer").state == "ISOLATED"
    assert "answer is restored" in sickbay("restore", "answer")
    bay.settle()
    assert bay.route("answer").state == "NORMAL"


def test_a_misspelt_agent_is_refused(bay):
    with pytest.raises(SickbayError, match="no agent 'anwser'"):
        sickbay("isolate", "anwser")


def test_settings_go_live_with_no_restart(bay):
    sickbay("settings", "apply", "--set=detector=window", "--set=window=1", "--set=isolate_at=1")
    bay.score(agent="answer", value=0.8)
    bay.settle()
    assert bay.route("answer").state == "ISOLATED"
    assert "detector=window threshold=0.85 window=1" in sickbay("settings", "show")


def test_settings_for_a_misspelt_group_come_with_a_doubt(bay):
    assert "has sent no score" in sickbay("settings", "apply", "--group=suport", "--set=window=5")
    assert "has sent no score" not in sickbay("settings", "show", "--group=support")
