"""The wheel, and the checkers' view of flows/ and tasks/."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in ("src", "flows", "tasks", "scripts", "benchmarks"):
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("*.egg-info", "__pycache__"))
    for name in ("pyproject.toml", "Makefile", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    return copy


def test_the_wheel_holds_everything_and_works_outside_the_checkout(source, tmp_path):
    built = run(source, sys.executable, "-m", "build", "--wheel", "--no-isolation")
    assert built.returncode == 0, built.stderr
    (wheel,) = (source / "dist").iterdir()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    expected = {
        (Path(package) / path.relative_to(source / folder)).as_posix()
        for folder, package in (("src/fewword", "fewword"), ("flows", "fewword/flows"), ("tasks", "fewword/tasks"))
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert packed == expected

    # A new environment that borrows this one's libraries; the editable fewword among them stays out of sight.
    venv.create(environment := tmp_path / "environment")
    libraries = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    installed = run(
        tmp_path, sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-deps", wheel
    )
    assert installed.returncode == 0, installed.stderr
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(tmp_path, environment / "bin/python", "-c", "import fewword.flows.server as s; print(s.__file__)")
    assert Path(where.stdout.strip()).is_relative_to(environment)
    assert run(tmp_path, environment / "bin/fewword", "init", "w").returncode == 0
    assert run(tmp_path / "w", environment / "bin/fewword", "stage", "ingest").returncode == 0


def test_the_checkers_see_flows_and_tasks(source):
    (source / "tasks/planted.py").write_text("from fewword.flows import server\n\nport: int = server.API_URL\n")
    (source / "flows/planted.py").write_text("def untyped(x):\n    return x\n")
    make = ("make", f"VENV={sys.prefix}", "INSTALLED=", f"MYPY_CACHE={CHECKOUT / '.mypy_cache'}")
    imports, types = run(source, *make, "imports"), run(source, *make, "types")
    assert imports.returncode and "fewword.tasks.planted -> fewword.flows.server" in imports.stdout
    assert types.returncode and "tasks/planted.py:3" in types.stdout and "flows/planted.py:1" in types.stdout
