"""The README's examples run as they stand, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sickbay.streams.settings import load_settings

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def run(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_protects_an_agent_and_its_commands_show_it():
    protect, _ = examples(README, "python")
    assert run(sys.executable, "-c", protect) == "Hold the button for ten seconds [1].\n"
    _, commands = examples(README, "sh")
    status, decisions, replay, trail = (run("sh", "-c", line) for line in commands.splitlines())
    assert "answer is isolated" in status
    assert "ISOLATED" in decisions
    assert "window" in replay
    assert "Just reset it." in trail


def test_the_readme_holds_a_refund_for_approval():
    _, refund = examples(README, "python")
    assert "refunded" not in run(sys.executable, "-c", refund)
    assert "A-17" in run("sickbay", "approvals")


@pytest.mark.parametrize("name", ["settings.md", "detection.md"])
def test_the_settings_in_a_page_are_valid(name):
    for example in examples(ROOT / "docs" / name, "toml"):
        Path("sickbay.toml").write_text(example)
        assert load_settings().model_fields_set


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
