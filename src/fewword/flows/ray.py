"""Ingest shards and independent trainings on Ray. The workers need the workspace at the same path."""

import logging
import os
import site
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewword.errors import InputError, Tally
from fewword.flows.server import ready_for_flows, shared_server
from fewword.text.ingest import IngestSettings
from fewword.workspace.dvc import bring_up_to_date, out_of_date
from fewword.workspace.layout import Workspace, environment
from fewword.workspace.params import Params

SHARDS_A_WORKER = 4


@contextmanager
def _cluster(workspace: Workspace, params: Params) -> Iterator[None]:
    """The cluster that is named, or a local one that keeps to loopback."""
    if find_spec("prefect_ray") is None:
        raise InputError("compute.engine is ray, which needs the ray extra: pip install '.[ray]' in fewword's folder.")
    address = params.compute.ray_address
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1" if address else "0")  # 0 means loopback, anywhere
    import ray

    try:
        if address:
            ray.init(address, logging_level=logging.ERROR)
        else:
            # Unless its home has this file, Ray asks the cloud providers' metadata servers where it is.
            (home := workspace.scratch / "ray").mkdir(exist_ok=True)
            (home / "ray_bootstrap_config.yaml").write_text("{}\n")
            with environment(HOME=str(home), PYTHONUSERBASE=site.getuserbase(), HF_HOME=_hub_cache()):
                ray.init(
                    "local", num_cpus=params.compute.ray_workers, include_dashboard=False, logging_level=logging.ERROR
                )
    except (ConnectionError, ValueError) as error:
        raise InputError(f"compute.ray_address: cannot join {address}: {str(error).splitlines()[0]}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _hub_cache() -> str:
    return os.environ.get("HF_HOME") or str(
        Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")
    )


def _on_ray(workspace: Workspace, params: Params, task_name: str, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    with shared_server(workspace), ready_for_flows(workspace), _cluster(workspace, params):
        import ray
        from prefect import flow
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options

        from fewword.flows.killed import end_killed_flows
        from fewword.tasks import ray as tasks

        @flow(name=f"{task_name.replace('_', '-')}-on-ray", task_runner=RayTaskRunner())
        def spread() -> list[Any]:
            gpus = task_name.startswith("train") and ray.cluster_resources().get("GPU", 0) >= 1
            with remote_options(num_gpus=int(gpus)):
                futures = [getattr(tasks, task_name).submit(*arguments) for arguments in calls]
            return [future.result() for future in futures]

        end_killed_flows(workspace)
        return spread()


def sharded_reader(workspace: Workspace, params: Params) -> Callable[..., Any]:
    from fewword.text.shards import read_in_shards

    def ingest_all(shards: list[list[Path]], settings: IngestSettings, outs: list[Path]) -> list[Tally]:
        calls = [(files, settings, out) for files, out in zip(shards, outs, strict=True)]
        return _on_ray(workspace, params, "ingest_shard", calls)

    return partial(read_in_shards, ingest_all, SHARDS_A_WORKER * params.compute.ray_workers, workspace.scratch)


def train_replicas(workspace: Workspace, params: Params, kind: str, digest: str, numbers: Sequence[int]) -> None:
    _on_ray(workspace, params, "train_replica", [(workspace.root, kind, digest, number) for number in numbers])


def train_together(workspace: Workspace, params: Params, kinds: Sequence[str]) -> None:
    """DVC runs one stage at a time. So the trainings that are due run first, and leave it their last checkpoints."""
    bring_up_to_date(workspace, "contexts" if "words" in kinds else "vectors")
    stages = [f"train-{kind}" for kind in kinds]
    if due := [stage for stage in out_of_date(workspace, *stages) if stage in stages]:
        _on_ray(workspace, params, "train_ahead", [(workspace.root, stage) for stage in due])
