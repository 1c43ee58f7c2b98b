"""A real Ollama with a tiny model, which proves the integration and says nothing of quality."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from support.broker import CACHE, Unavailable, free_port

MODEL = "smol"
WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
# On a busy machine, threads that spin waiting for each other make a model ten times slower.
PARAMETERS = "PARAMETER num_thread 1\nPARAMETER num_ctx 1024\nPARAMETER num_predict 200\n"
HOME = CACHE / "ollama"


@pytest.fixture(scope="session")
def ollama_url():
    try:
        program = shutil.which("ollama") or _install()
        with _serving(program) as (url, environment):
            if not httpx.get(f"{url}/api/tags").json()["models"]:
                _create_model(program, environment)
            yield url
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def ollama(ollama_url, fresh_folder, monkeypatch):
    """Points the settings of the test, and of any process that it starts, at the tiny model."""
    monkeypatch.setenv("SICKBAY_MODELS__URL", ollama_url)
    monkeypatch.setenv("SICKBAY_MODELS__AGENT", MODEL)
    monkeypatch.setenv("SICKBAY_MODELS__JUDGE", MODEL)


def _install():
    program = HOME / "env" / "bin" / "ollama"
    if not program.exists():
        _run("micromamba", "create", "-y", "-p", HOME / "env", "-c", "conda-forge", "ollama=*=cpu*")
    return program


def _create_model(program, environment):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Hugging Face's client needs a newer click than Faust allows, so it gets its own venv.
        _run(sys.executable, "-m", "venv", folder / "venv")
        _run(folder / "venv/bin/pip", "install", "huggingface_hub")
        files = ["--include=*.json", "--include=*.safetensors", "--include=merges.txt"]
        _run(folder / "venv/bin/hf", "download", WEIGHTS, "--local-dir", folder / "model", *files)
        (folder / "Modelfile").write_text(f"FROM {folder / 'model'}\n{PARAMETERS}")
        _run(program, "create", MODEL, "-q", "q8_0", "-f", folder / "Modelfile", env=environment)


@contextmanager
def _serving(program):
    url = f"http://127.0.0.1:{free_port()}"
    environment = os.environ | {
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(HOME / "store"),
        "OLLAMA_NO_CLOUD": "1",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve"], env=environment, **quiet) as server:
        try:
            _wait_for(url, server)
            yield url, environment
        finally:
            server.terminate()


def _wait_for(url, server):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return httpx.get(url, timeout=30)
        except httpx.TransportError:
            time.sleep(0.1)
    raise Unavailable("Ollama did not start")


def _run(*command, env=None):
    try:
        subprocess.run(command, env=env, check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise Unavailable(f"these tests need ollama, or {command[0]} to install it") from None
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"cannot set up Ollama: {error.stderr[-300:]}") from None
