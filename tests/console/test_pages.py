"""What the pages say, read without a browser."""

import re
from contextlib import suppress

import pytest
from support.console import HTML, bearer
from support.logs import until

from sickbay.agents import RunStopped


def words(html):
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_the_list_of_runs_pairs_each_start_with_its_own_end(console, bay):
    with bay.run(bay.group):
        pass
    with suppress(ValueError), bay.run(bay.group):
        raise ValueError

    def statuses():
        return re.findall(rf"{bay.group} (\w+) {bay.group}", words(console.page("/runs")))

    with bay.run(bay.group):
        until(lambda: statuses() == ["Running", "Failed", "Succeeded"])


def test_a_trail_shows_each_output_before_what_came_of_it(console, bay):
    answer = bay.role("answer", standby=lambda: "", rules=[bool], pure=True)(lambda: "")
    with pytest.raises(RunStopped), bay.run(bay.group):
        answer()
    bay.flush()
    page = console.page(f"/runs/{bay.group}")
    shown = re.findall("<strong>(Output|Review|Takeover|Guard stop)</strong>", page)
    assert shown == ["Output", "Review", "Takeover", "Output", "Review", "Guard stop"]


def test_a_healthy_agents_card_tells_of_its_present_scores(console, group):
    console.score(group, "a", [1] * 100)
    console.score(group, "a", [1], failed=True, rules=0.75)
    console.score(group, "a", [1] * 4)
    console.page(f"/?group={group}", "1 of its last 40 scores failed")


def test_the_fleet_puts_trouble_first_and_can_be_searched_and_paged(console, group):
    console.post("/api/scores", [{"group": group, "agent": f"a{n}", "score": 1} for n in range(40)])
    console.route(group, "a39")
    console.post("/api/overrides", {"group": group, "agent": "a9", "action": "isolate"})
    console.route(group, "a9", "ISOLATED")

    def cards(query):
        return re.findall(rf'id="/agents/{group}/(\w+)"', console.page(f"/?group={group}&{query}"))

    assert cards("")[:4] == ["a9", "a0", "a1", "a2"]
    assert cards("skip=36") == ["a36", "a37", "a38", "a39"]
    assert cards("state=ISOLATED") == ["a9"]
    assert cards("find=+A17") == ["a17"]


def test_a_viewer_is_offered_no_action(console, group):
    console.score(group, "a", [1])
    console.route(group, "a")
    path = f"/agents/{group}/a"
    assert "data-post" in console.page(path)
    viewed = console.nobody.get(path, headers=bearer(console.token("view")))
    assert "data-post" not in viewed.raise_for_status().text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/agents/no/body", 404, "has no agent"),
        ("/runs/never", 404, "nothing is recorded"),
        ("/?state=SLEEPY", 422, "state"),
        ("/replay/result?group=g&since=whenever", 422, "whenever"),
    ],
)
def test_a_wrong_address_gives_a_page_with_the_cause(console, path, status, cause):
    answer = console.admin.get(path, headers=HTML)
    assert answer.status_code == status
    assert cause in words(answer.text)


@pytest.mark.parametrize("time", ["1900-01-02T00:00:00+14:00", "8999-12-30T23:59:59-12:00"])
def test_a_senders_wrong_clock_breaks_no_page(console, group, time):
    console.score(group, "a", [1], task=group)
    console.score(group, "a", [0.25], task=group, time=time)
    console.page(f"/?group={group}", "of its last 2 scores")
    for path in (f"/agents/{group}/a", f"/runs/{group}", f"/replay/result?group={group}"):
        assert "0.25" in console.admin.get(path).raise_for_status().text


def test_an_agent_with_only_abstentions_has_its_pages(console, group):
    console.score(group, "a", [None], judged="abstained")
    console.score(group, "b", [None], judged="skipped", rules=1)
    console.page(f"/?group={group}", "Its one score")
    for path in (
        f"/?group={group}",
        f"/agents/{group}/b?signal=x",
        f"/replay/result?group={group}",
    ):
        console.admin.get(path).raise_for_status()
