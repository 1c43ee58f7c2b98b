"""A real `sickbay up`, and the people and programs that talk to it."""

import re
import subprocess
import uuid
from contextlib import contextmanager

import httpx

from sickbay.streams.brakes.people import People
from sickbay.streams.settings import load_settings
from support import processes
from support.logs import until

HTML = {"Accept": "text/html"}
SETTINGS = """
[signals.stars]
low = 1
high = 5

[console]
names = ["sickbay.test"]
"""


class Console:
    def __init__(self, folder, link):
        self.link = link
        self.address, _, token = link.partition("/signin#token=")
        self.data_dir = folder / ".sickbay"
        self.people = People(load_settings(data_dir=self.data_dir))
        self.admin = httpx.Client(base_url=self.address, headers=bearer(token), timeout=120)
        self.nobody = httpx.Client(base_url=self.address, timeout=120)

    def token(self, *rights, role="support"):
        return self.people.add(f"{role}-{uuid.uuid4().hex[:6]}", rights, role)

    def get(self, path, **params):
        return self.admin.get(path, params=params).raise_for_status().json()

    def post(self, path, body=None):
        answer = self.admin.post(path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def score(self, group, agent, values, **fields):
        scores = [{"group": group, "agent": agent, "score": value} | fields for value in values]
        self.post("/api/scores", scores)

    def route(self, group, agent, state="NORMAL"):
        """Waits for the agent to be in that state."""

        def in_state():
            routes = self.get("/api/routes", group=group, agent=agent)
            return [route for route in routes if route["state"] == state]

        return until(in_state)[0]

    def page(self, path, holding=""):
        """Waits for the page to hold that text, as the store runs a moment behind the log."""
        return until(lambda: holding in (text := self.admin.get(path).text) and text)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def running_console(folder, *parts):
    (folder / "sickbay.toml").write_text(SETTINGS)
    errors = folder / "errors.txt"
    options = {"cwd": folder, "stdout": subprocess.PIPE, "text": True}
    with errors.open("w") as file, processes.start(*parts, stderr=file, **options) as process:
        try:
            line = next(line for line in process.stdout if line.startswith("Console: "))
            console = Console(folder, line.split()[1])
            console.process = process
            with console.admin, console.nobody:
                until(lambda: console.nobody.get("/readyz").is_success)
                yield console
        finally:
            process.terminate()
    assert not re.search("Traceback|Warning", errors.read_text()), errors.read_text()
