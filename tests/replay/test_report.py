from datetime import timedelta
from html.parser import HTMLParser

import pytest

from sickbay.replay.lab.pareto import unbeaten
from sickbay.replay.lab.report import (
    Choice,
    Command,
    Figure,
    Frontier,
    Report,
    Section,
    Table,
    Timeline,
    render_chart,
    render_report,
)
from sickbay.replay.lab.report.text import show


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def find(self, tag, kind):
        return [a for name, a in self.elements if name == tag and a.get("class") == kind]

    def shape(self):
        return [(tag, sorted(attributes)) for tag, attributes in self.elements]


def report_saying(text):
    timeline = Timeline(
        text,
        fault=[(1, 0.5)],
        fault_label=text,
        scores=[(1, 1.0), (2, 0.0)],
        states={text: [(2, "ISOLATED")]},
        marks={text: [2]},
    )
    frontier = Frontier([Choice(text, 1, 2, highlighted=True)], text, text)
    blocks = [timeline, frontier, Table([text], [[text]]), Command(text)]
    return Report(text, text, text, text, [Figure(text, text, text)], [Section(text, text, blocks)])


def test_markup_in_any_field_stays_text():
    markup = '"></title></svg><script>x()</script>'
    page = Page(render_report(report_saying(markup)))
    assert page.shape() == Page(render_report(report_saying("x" * len(markup)))).shape()
    assert markup in page.text


def test_a_report_has_no_script_and_fetches_nothing():
    html = render_report(report_saying("plain"))
    elements = Page(html).elements
    assert not [tag for tag, _ in elements if tag in ("script", "link", "img", "iframe")]
    assert not [a for _, a in elements if "src" in a or "href" in a]
    assert "url(" not in html
    assert "default-src 'none'" in html


def test_a_state_is_drawn_from_its_task_to_the_next_change():
    timeline = Timeline(
        "A",
        scores=[(task, 0.2 if task == 50 else 1.0) for task in range(1, 101)],
        threshold=[(1, 0.85)],
        states={"State": [(50.5, "ISOLATED"), (75.5, "NORMAL")]},
    )
    page = Page(render_chart(timeline))
    [isolated] = page.find("rect", "isolated")
    assert (isolated["x"], isolated["width"]) == ("50.0%", "25.0%")
    assert [dot["cx"] for dot in page.find("circle", "score low")] == ["49.5%"]


def test_a_long_history_makes_a_small_chart():
    xs = range(50_000)
    timeline = Timeline(
        "A",
        axis="time",
        scores=[(x, x % 2) for x in xs],
        states={"State": [(x, "WATCH" if x % 2 else "NORMAL") for x in xs]},
        marks={"Probe": xs},
        success=[(x, 1) for x in xs],
    )
    assert len(render_chart(timeline)) < 300_000


@pytest.mark.parametrize(
    "chart",
    [Timeline("A"), Timeline("A", scores=[(1, 1)]), Frontier([]), Frontier([Choice("a", 0, 0)])],
)
def test_a_chart_of_next_to_nothing_is_still_drawn(chart):
    assert "<figure" in render_chart(chart)


def test_the_frontier_keeps_only_choices_that_none_beats_on_both_costs():
    assert unbeaten([(3, 1), (1, 5), (2, 5), (2, 2), (2, 2), (4, 1)]) == [1, 3, 0]


@pytest.mark.parametrize(
    ("value", "text"),
    [(12345, "12,345"), (0.12345, "0.123"), (1234.6, "1,235"), (timedelta(minutes=90), "90 min")],
)
def test_values_are_rounded_for_reading(value, text):
    assert show(value) == text
