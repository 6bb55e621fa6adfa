"""Install torch before fewword, so that a machine with no NVIDIA GPU downloads no CUDA wheels.

On Linux, PyPI's torch brings several gigabytes of CUDA libraries, and a wheel cannot ask for the CPU build.
"""

import importlib.util
import shutil
import subprocess
import sys

VERSION = "2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def pip_install(*arguments: str, quiet: bool = False) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *arguments]
    return subprocess.run(command, check=False, capture_output=quiet).returncode == 0


def main() -> None:
    has_gpu = shutil.which("nvidia-smi") and subprocess.run(["nvidia-smi"], capture_output=True).returncode == 0
    if importlib.util.find_spec("torch") or sys.platform != "linux" or has_gpu:
        return  # the ordinary install is right
    build = f"torch=={VERSION}+cpu"
    # First wherever pip is already set up to look, such as a company mirror; then PyTorch's own index.
    if not (pip_install("--no-deps", build, quiet=True) or pip_install("--no-deps", build, "--index-url", CPU_INDEX)):
        sys.exit(f"Could not install {build}. Install a CPU build of torch into {sys.prefix}, then run make again.")


if __name__ == "__main__":
    main()
