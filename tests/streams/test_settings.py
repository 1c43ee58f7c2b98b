from pathlib import Path

import pytest

from sickbay.streams.errors import BadSettings
from sickbay.streams.settings import load_settings

FILE = """
strategy = "B3"
[health]
window = 20
[groups.support.health]
isolate_at = 6
[groups.support.agents.answer.health]
threshold = 0.5
"""


def test_an_agents_settings_lie_over_its_groups_and_the_top_levels():
    Path("sickbay.toml").write_text(FILE)
    health = load_settings().scope("support", "answer").health
    assert (health.detector, health.window, health.isolate_at) == ("window", 20, 6)
    assert (health.threshold, load_settings().scope("other").health.threshold) == (0.5, 0.85)


def test_code_beats_the_environment_which_beats_the_file(monkeypatch):
    Path("sickbay.toml").write_text(FILE)
    monkeypatch.setenv("SICKBAY_HEALTH__WINDOW", "30")
    assert load_settings().scope().health.window == 30
    assert load_settings(health={"window": 40}).scope().health.window == 40


def test_a_file_saved_on_windows_reads_the_same():
    Path("sickbay.toml").write_text(FILE, "utf-8-sig", newline="\r\n")
    assert load_settings().scope().health.window == 20


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("window = 3", "did you mean health.window?"),
        ("[health]\nfalse_per_100 = 3", "did you mean health.false_per_1000?"),
        ("[health]\nwindow = 5", 'set detector="window"'),
        ('[health]\ndetector = "window"\nwindow = 3', "can never be reached"),
        ('[health]\ndetector = "windw"', "choose from adaptive, window"),
        ('mode = "on"', "'enforce', 'observe' or 'off'"),
        ('url = "localhost:9092"', "kafka://host:port"),
        ('[groups.g.agents.a.health]\ndetector = "peer"', "set it on the group"),
        ("[groups.g.helth]", "groups.g: helth is not a setting"),
        ("mode = enforce", "line 1"),
    ],
)
def test_a_wrong_setting_gives_one_line_with_the_fix(text, hint):
    Path("sickbay.toml").write_text(text)
    with pytest.raises(BadSettings) as refusal:
        load_settings()
    assert hint in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_misspelt_variable_is_not_ignored(monkeypatch):
    monkeypatch.setenv("SICKBAY_MOD", "off")
    with pytest.raises(BadSettings, match="did you mean SICKBAY_MODE"):
        load_settings()
