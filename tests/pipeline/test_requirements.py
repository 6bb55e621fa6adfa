"""What pyproject.toml allows can be installed, and works."""

import itertools
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags, mac_platforms
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from scripts import install

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = list(map(Requirement, PROJECT["dependencies"]))
PYTHONS = [minor for minor in range(8, 20) if f"3.{minor}" in SpecifierSet(PROJECT["requires-python"])]
PLATFORMS = {
    "linux": [f"manylinux{glibc}_x86_64" for glibc in ("1", "2014", *(f"_2_{minor}" for minor in range(5, 35)))],
    "darwin": list(mac_platforms((15, 0), "arm64")),
}
PURE_PYTHON_SOURCE = {"antlr4-python3-runtime", "fewword"}
TEST_TOOLS = ["hypothesis", "model2vec", "playwright", "pytest", "xlsxwriter"]
# Between them, these call every library that fewword needs.
ON_THE_FLOORS = [
    "formats/test_encodings.py",
    "search/test_index.py",
    "sentences/test_map.py",
    "sentences/test_pretrained_folders.py",
    "tagger/test_spreadsheets.py",
    "text/test_languages.py",
    "words/test_regression.py",
    "release/test_answers.py",
    "release/test_workspace.py",
]


@pytest.mark.parametrize(("platform", "minor"), list(itertools.product(PLATFORMS, PYTHONS)))
def test_every_locked_package_has_a_wheel_where_fewword_runs(platform, minor):
    python = (3, minor)
    tags = {
        *cpython_tags(python, [f"cp3{minor}"], PLATFORMS[platform]),
        *compatible_tags(python, None, PLATFORMS[platform]),
    }
    wheels = {}
    for package in tomllib.loads((CHECKOUT / "uv.lock").read_text("utf-8"))["package"]:
        files = [wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", [])]
        wheels.setdefault(package["name"], set()).update(*(parse_wheel_filename(file)[3] for file in files))
    lacking = {name for name, own in wheels.items() if not own & tags and not name.startswith(install.CUDA_PREFIXES)}
    not_needed = {
        each.name for each in REQUIREMENTS if each.marker and not each.marker.evaluate({"sys_platform": platform})
    }
    assert lacking - not_needed == PURE_PYTHON_SOURCE
    assert ("faiss-cpu" in not_needed) == (platform == "darwin")


def test_a_later_python_is_ruled_out_before_anything_is_fetched(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="needs Python"):
        patch.setattr(subprocess, "run", None)
        patch.setattr(sys, "version_info", (3, PYTHONS[-1] + 1, 0))
        install.main()


def run(*command):
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info[1] != PYTHONS[0], reason="the floors have wheels for the first Python")
def test_the_lowest_versions_install_together_and_work(tmp_path):
    uv = (sys.executable, "-m", "uv", "--no-config", "--system-certs", "--quiet")
    floors = {
        canonicalize_name(each.name): min(Version(bound.version) for bound in each.specifier) for each in REQUIREMENTS
    }
    run(
        *uv,
        "pip",
        "compile",
        "pyproject.toml",
        "--resolution=lowest-direct",
        "--no-annotate",
        "--no-header",
        "--output-file",
        tmp_path / "pins.txt",
    )
    pins = dict(line.split("==") for line in (tmp_path / "pins.txt").read_text().split())
    assert {name: Version(pins[name]) for name in floors if name in pins}.items() <= floors.items()

    python = tmp_path / "lowest/bin/python"
    wanted = [
        f"{name}=={version}" for name, version in pins.items() if not name.startswith(("torch", *install.CUDA_PREFIXES))
    ]
    run(*uv, "venv", "--python", sys.executable, tmp_path / "lowest")
    run(*uv, "pip", "install", "--python", python, "--no-deps", "--editable", CHECKOUT, *wanted)
    run(*uv, "pip", "install", "--python", python, "--constraints", tmp_path / "pins.txt", *TEST_TOOLS)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "lowest"}))
    # PyPI's torch would bring gigabytes of CUDA libraries, so this environment's is borrowed.
    torch = metadata.distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        (libraries / name).symlink_to(torch.locate_file(name))
    run(python, "-m", "pytest", "-q", "-m", "not slow", *(f"tests/{name}" for name in ON_THE_FLOORS))
