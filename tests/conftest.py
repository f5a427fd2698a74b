"""These tests hold the installed package and its command against other projects' packages."""

import json
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest


class Command:
    """Runs the command that the wheel installed."""

    path = str(Path(sysconfig.get_path("scripts")) / "narrowcast")

    def run(self, *arguments, status=0):
        done = subprocess.run([self.path, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def error(self, *arguments):
        return self.run(*arguments, status=1).stderr


@pytest.fixture(scope="session", autouse=True)
def hears_ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def command():
    return Command()


@pytest.fixture(scope="session")
def python():
    """Runs another interpreter, which must succeed."""

    def run(*arguments, **options):
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def huge(tmp_path):
    """A sparse file that takes a long time to read."""
    path, size = tmp_path / "huge.safetensors", 1 << 35
    header = json.dumps({"x": {"dtype": "F64", "shape": [size // 8], "data_offsets": [0, size]}})
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.truncate(8 + len(header) + size)
    yield path
    path.unlink()


@pytest.fixture
def decode(command, tmp_path):
    from reading import Decoder

    return Decoder(command, tmp_path)


@pytest.fixture(
    scope="session", params=["distilbert", pytest.param("smollm", marks=pytest.mark.smollm)]
)
def real_model(request):
    """A published model: its name here, its folder, and the class that loads it."""
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

    repository, model_class = {
        "distilbert": ("distilbert/distilbert-base-uncased", AutoModelForMaskedLM),
        "smollm": ("HuggingFaceTB/SmolLM2-135M-Instruct", AutoModelForCausalLM),
    }[request.param]
    folder = snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    return SimpleNamespace(name=request.param, folder=Path(folder), model_class=model_class)
