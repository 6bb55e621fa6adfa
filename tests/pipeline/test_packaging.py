"""The wheel and the lock file."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from scripts import install

CHECKOUT = Path(__file__).parents[2]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in ("src", "flows", "tasks"):
        leftovers = shutil.ignore_patterns("*.egg-info", "__pycache__")
        shutil.copytree(CHECKOUT / name, copy / name, symlinks=True, ignore=leftovers)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    run(source, sys.executable, "-m", "build", "--wheel", "--no-isolation")
    (built,) = (source / "dist").iterdir()
    return built


def test_the_wheel_holds_every_source_file(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info" not in name}
    files = [
        Path(folder, name) for folder, _, names in os.walk(source / "src/fewword", followlinks=True) for name in names
    ]
    assert packed == {path.relative_to(source / "src").as_posix() for path in files}
    assert "fewword/flows/retrain.py" in packed


def test_the_wheel_works_outside_the_checkout(wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "environment"
    python = environment / "bin/python"
    venv.create(environment)
    run(tmp_path, sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)

    # The new environment borrows this one's libraries; the editable fewword among them stays out of sight.
    libraries = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(tmp_path, python, "-c", "import fewword.tasks as tasks; print(tasks.__file__)")
    assert Path(where.strip()).is_relative_to(environment)
    run(tmp_path, environment / "bin/fewword", "init", "w")
    run(tmp_path / "w", environment / "bin/fewword", "stage", "ingest")


def test_the_lock_names_only_pypi():
    lock = (CHECKOUT / "uv.lock").read_text("utf-8")
    places = re.findall(r'\b(?:registry|url|path|directory|git) = "(\w+://[^/"]*|[^"]*)', lock)
    assert set(places) == {"https://pypi.org", "https://files.pythonhosted.org"}


@pytest.mark.parametrize(
    ("platform", "has_card", "takes_cpu_build"),
    [("linux", False, True), ("linux", True, False), ("darwin", False, False)],
)
def test_only_linux_without_a_card_takes_the_cpu_build(monkeypatch, platform, has_card, takes_cpu_build):
    commands = []

    def record(command, **options):
        commands.append(" ".join(command))
        return subprocess.CompletedProcess(command, 0)

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(subprocess, "run", record)
        patch.setattr(install, "has_nvidia_card", lambda: has_card)
        install.main()
    assert ("+cpu" in commands[0]) == takes_cpu_build
    for package in ("torch", "triton", "nvidia-cublas", "cuda-bindings"):
        assert (f"--no-install-package={package}" in commands[-1]) == takes_cpu_build
