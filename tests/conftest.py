import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["support.services", "support.ollama"]


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    """Each test starts as a new user does: in an empty folder, with no settings."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SICKBAY_")]:
        monkeypatch.delenv(name)
