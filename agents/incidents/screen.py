"""The demo in a terminal. It reads the same without colour, and in a pipe."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ...replay.lab.report import Figure
from ...replay.lab.report.text import counted
from ...streams.events.health import Route, State
from .demo import Demo
from .injector import task_of
from .jobs import JOBS
from .scenarios import DEGRADED

T = TypeVar("T")

_SECONDS_A_TASK = 0.04
"""A simulated model is too fast to watch."""
_CELLS = 50

# In the order in which they win a cell that two tasks share.
_LOOKS: dict[State, tuple[str, str]] = {
    "ISOLATED": ("█", "red"),
    "PROBING": ("▒", "cyan"),
    "WATCH": ("░", "yellow"),
    "NORMAL": ("─", "green"),
}


class Screen:
    def __init__(self, demo: Demo) -> None:
        self._demo = demo
        self._console = Console(highlight=False, markup=False, emoji=False)

    def play(self, tasks: int) -> None:
        self._introduce(tasks)
        console = self._console
        with Live(console=console, auto_refresh=False) as live:
            for _ in range(tasks):
                due = time.monotonic() + _SECONDS_A_TASK
                for change in self._demo.advance():
                    self._announce(change)
                live.update(Padding(self._chart(tasks), (1, 0, 0, 0), expand=False), refresh=True)
                if console.is_terminal:
                    time.sleep(max(due - time.monotonic(), 0))
        if not console.is_terminal:
            console.line()

    def conclude(self, figures: Sequence[Figure], report: Path) -> None:
        demo, say = self._demo, self._console.print
        agent = demo.scenario.watched
        path: list[State] = ["NORMAL"]
        setbacks = 0
        for change in (each for each in demo.changes if each.agent == agent):
            if (change.previous, change.state) == ("PROBING", "ISOLATED"):
                path.pop()
                setbacks += 1
            else:
                path.append(change.state)
        states = (Text(state, _LOOKS[state][1]) for state in path)
        say(Text.assemble("\n", (f"{agent} went ", "bold"), Text(" → ").join(states)))
        if setbacks:
            say(f"On the way, {counted(setbacks, 'failed probe')} sent it back to ISOLATED.")
        say()
        grid = Table.grid(padding=(0, 2))
        for figure in figures:
            value = Text(str(figure.value), "bold", justify="right")
            grid.add_row(figure.label, value, Text(figure.note, "dim"))
        say(grid)
        say(Text.assemble("\n", ("Report", "bold"), f"\n  {report}"), soft_wrap=True)
        say("\nTry next", style="bold")
        for command in demo.next_commands:
            say(f"  {command}", soft_wrap=True)

    def _introduce(self, tasks: int) -> None:
        demo, say = self._demo, self._console.print
        log = f"Kafka at {demo.settings.url}" if demo.settings.url else "embedded log"
        say(Text.assemble(("sickbay demo", "bold"), (f"  {demo.models.label}, {log}", "dim")))
        say(
            f"\nSix agents handle {tasks} IT incidents. In tasks {DEGRADED[0]} to {DEGRADED[-1]}, "
            f"{demo.scenario.story} ({demo.scenario.name}). Nothing crashes, and nothing slows.\n"
        )

    def _announce(self, change: Route) -> None:
        """Of the other agents, only those that leave service or return to it."""
        minor = change.serving == (change.previous in ("NORMAL", "WATCH"))
        if minor and change.agent != self._demo.scenario.watched:
            return
        line = Table.grid(padding=(0, 2))
        for width in (8, 8, None):
            line.add_column(width=width)
        task = Text(f"task {task_of(change.task)}" if change.task else "", "dim")
        line.add_row(task, Text(change.state, f"bold {_LOOKS[change.state][1]}"), change.reason)
        self._console.print(line)

    def _chart(self, tasks: int) -> Table:
        demo = self._demo
        done, size = len(demo.protected.succeeded), -(-tasks // _CELLS)
        chart = Table.grid(padding=(0, 1))
        for width in (19, -(-tasks // size), 8):
            chart.add_column(width=width, no_wrap=True, overflow="crop")

        chances = [demo.scenario.probability(task) for task in range(1, done + 1)]
        bars = (" ▁▂▃▄▅▆▇█"[round(8 * max(cell))] for cell in _cells(chances, size))
        chart.add_row("Chance of a fault", Text("".join(bars), "magenta"), f"{done}/{tasks}")
        for job in JOBS:
            states = demo.states[job.name]
            looks = (next(_LOOKS[s] for s in _LOOKS if s in cell) for cell in _cells(states, size))
            now = Text(states[-1], _LOOKS[states[-1]][1])
            chart.add_row(f"{job.name} {job.title}", Text.assemble(*looks), now)
        key = (Text(f"{sign} {state.lower()}", tint) for state, (sign, tint) in _LOOKS.items())
        chart.add_row("", Text("  ").join(key))
        chart.add_row()
        for label, shift in (("Without", demo.unprotected), ("With", demo.protected)):
            cells = _cells(shift.succeeded, size)
            signs = (("·", "green") if all(cell) else ("x", "bold red") for cell in cells)
            wrong = shift.succeeded.count(False)
            chart.add_row(f"{label} sickbay", Text.assemble(*signs), f"{wrong} wrong")
        return chart


def _cells(values: Sequence[T], size: int) -> list[Sequence[T]]:
    return [values[start : start + size] for start in range(0, len(values), size)]
