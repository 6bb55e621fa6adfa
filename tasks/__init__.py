"""The Prefect tasks. Each is made by `stage_task`, which retries it after a passing fault."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from fewword.errors import PassingFault, causes, lost_mlflow_request

BUSY = ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "RESOURCE_EXHAUSTED")  # These are MLflow's error codes.


def may_pass(error: BaseException) -> bool:
    """Only a fault that may pass is worth a retry; bad input and bugs fail the same way again."""
    return any(map(_may_pass_itself, causes(error)))


def _may_pass_itself(cause: BaseException) -> bool:
    code = getattr(cause, "error_code", None)
    is_servers_fault = code == "INTERNAL_ERROR" and type(cause).__name__ == "RestException"
    is_lost = isinstance(cause, ConnectionError | TimeoutError | PassingFault) or bool(lost_mlflow_request(cause))
    return is_lost or is_servers_fault or code in BUSY


def is_transient(_task: Any, _run: Any, state: State[Any]) -> bool:
    return may_pass(state.result(raise_on_failure=False))


# Prefect's cache is off, because DVC decides what to skip.
stage_task = task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=5, retry_condition_fn=is_transient)
