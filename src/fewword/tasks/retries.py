"""The retry rule of every task."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import State


def is_transient(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Only a fault that may pass is worth a retry; bad input and bugs fail the same way again."""
    error = state.result(raise_on_failure=False)
    busy = getattr(error, "error_code", None) in ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")  # MLflow's
    return busy or isinstance(error, ConnectionError | TimeoutError)


# Prefect's cache is off, because DVC decides what to skip.
stage_task = task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=5, retry_condition_fn=is_transient)
