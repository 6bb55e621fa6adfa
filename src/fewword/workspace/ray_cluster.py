"""Joins or starts a Ray cluster, and packs the files that a task on it needs."""

import logging
import os
import site
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Self

from fewword.environment import environment
from fewword.errors import InputError
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params, dependencies, load_params

SETTINGS = ("dvc.yaml", "params.yaml", "revisions.yaml")
NAMED_FOLDERS = ("encoder", "reader", "words_model")  # These parameters may name a folder of the workspace.


class Parcel(NamedTuple):
    root: Path  # where the files came from
    files: dict[Path, bytes]  # by their paths relative to that

    @classmethod
    def of(cls, root: Path, paths: Iterable[Path]) -> Self:
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        return cls(root, {Path(os.path.relpath(file, root)): file.read_bytes() for file in files})

    def unpack(self, root: Path) -> None:
        for name, content in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """A scratch folder with the files. A message about one of them names the user's own copy."""
        with tempfile.TemporaryDirectory(prefix="fewword-") as folder:
            root = Path(folder, *self.root.parts[1:])  # It is as deep as the original, for paths such as ../encoder.
            root.mkdir(parents=True)
            self.unpack(root)
            try:
                yield root
            except InputError as error:
                raise InputError(str(error).replace(folder, "")) from None


def checkpoint_home(root: Path, kind: str) -> Path:
    return Workspace(root).scratch / "checkpoints" / f"train-{kind}"


def training_parcel(workspace: Workspace, params: Params, kind: str) -> Parcel:
    """All that the model's training reads, with any checkpoint to go on from."""
    root = workspace.root
    names = (getattr(params.training(kind), key, None) for key in NAMED_FOLDERS)
    named = [root / name for name in names if name and not Path(name).is_absolute()]
    needed = [*dependencies(workspace, f"train-{kind}"), *(root / name for name in SETTINGS), *named]
    parcel = Parcel.of(root, [*needed, checkpoint_home(root, kind)])
    for folder in ("text", "vectors"):  # A stage may ask whether these are empty, without reading them.
        for file in workspace.files(folder)[:1]:
            parcel.files.setdefault(file.relative_to(root), b"")
    return parcel


@contextmanager
def _joined_cluster(workspace: Workspace) -> Iterator[Any]:
    """Join the cluster that is named, or start a local one that keeps to loopback. Yields the `ray` module."""
    if find_spec("prefect_ray") is None:
        raise InputError("compute.engine is ray, which needs the ray extra: pip install '.[ray]' in fewword's folder.")
    compute = load_params(workspace).compute
    address = compute.ray_address
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1" if address else "0")  # 0 means loopback, anywhere.
    import ray

    try:
        if address:
            ray.init(address, logging_level=logging.ERROR)
        else:
            # Unless its home has this file, Ray asks the cloud providers' metadata servers where it is.
            home = workspace.scratch / "ray"
            home.mkdir(exist_ok=True)
            (home / "ray_bootstrap_config.yaml").write_text("{}\n")
            cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
            with environment(HOME=str(home), PYTHONUSERBASE=site.getuserbase(), XDG_CACHE_HOME=cache):
                ray.init("local", num_cpus=compute.ray_workers, include_dashboard=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"compute.ray_address: cannot join {address}: {str(error).splitlines()[0]}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def run_on_ray(
    workspace: Workspace, task: Any, calls: Iterable[dict[str, Any]], wants_gpu: bool = False
) -> Iterator[Any]:
    """Run a Prefect task once with each set of arguments, and yield the results in that order."""
    may_take_gpu = wants_gpu and load_params(workspace).compute.device != "cpu"
    with _joined_cluster(workspace) as ray:
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options

        takes_gpu = may_take_gpu and ray.cluster_resources().get("GPU", 0) >= 1
        with RayTaskRunner() as runner:
            with remote_options(num_gpus=int(takes_gpu)):
                futures = [runner.submit(task, arguments) for arguments in calls]
            while futures:
                yield futures.pop(0).result()
