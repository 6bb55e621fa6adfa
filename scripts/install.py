"""Install the packages of uv.lock, and fewword itself, into the virtual environment that runs this script.

On Linux, PyPI's torch brings several gigabytes of CUDA libraries, and its CPU build is not on PyPI. So a Linux
machine with no NVIDIA card leaves those packages out, and gets the CPU build of the locked release through pip.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
CUDA_PREFIXES = ("cuda-", "nvidia-", "triton")


def locked_versions() -> dict[str, str]:
    lock = tomllib.loads((CHECKOUT / "uv.lock").read_text("utf-8"))
    return {package["name"]: package["version"] for package in lock["package"]}


def check_python() -> None:
    """Do this first: pip would fetch torch for any Python, and uv would put another Python in this one's place."""
    allowed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]["requires-python"]
    first, too_late = map(int, re.findall(r"3\.(\d+)", allowed))
    if not first <= sys.version_info[1] < too_late:
        sys.exit(f"fewword needs Python {allowed}. Delete {sys.prefix}, and run `make PYTHON=python3.{too_late - 1}`.")


def has_nvidia_card() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi"], capture_output=True).returncode == 0


def install_cpu_torch(version: str) -> None:
    """Look first wherever pip is set up to look, such as a company mirror, and then in PyTorch's own index."""
    build = f"torch=={version}+cpu"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", build]
    if subprocess.run(command, capture_output=True).returncode == 0:
        return
    if subprocess.run([*command, "--index-url", CPU_INDEX]).returncode != 0:
        sys.exit(f"Could not install {build}. Install it into {sys.prefix}, then run make again.")


def install_locked(left_out: list[str]) -> None:
    """`--locked` refuses a lock that is behind pyproject.toml; `--inexact` keeps whatever else is installed."""
    command = [sys.executable, "-m", "uv", "sync", "--quiet", "--locked", "--inexact", "--extra=dev"]
    command += [f"--no-install-package={name}" for name in left_out]
    environment = os.environ | {"UV_PROJECT_ENVIRONMENT": sys.prefix}
    if subprocess.run(command, cwd=CHECKOUT, env=environment).returncode != 0:
        sys.exit("Could not install the packages of uv.lock. If pyproject.toml has changed, run `make lock`.")


def main() -> None:
    check_python()
    if sys.platform == "linux" and not has_nvidia_card():
        versions = locked_versions()
        cuda_packages = [name for name in versions if name.startswith(CUDA_PREFIXES)]
        install_cpu_torch(versions["torch"])
        install_locked(left_out=["torch", *cuda_packages])
    else:
        install_locked(left_out=[])


if __name__ == "__main__":
    main()
