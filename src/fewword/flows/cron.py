"""When a schedule first runs, by Prefect's own reading of it."""

import asyncio
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from fewword.errors import InputError


def _ask_prefect(cron: str, timezone: str, home: str) -> float | None:
    os.environ["PREFECT_HOME"] = home
    from prefect.server.schemas.schedules import CronSchedule

    try:
        (first,) = asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(n=1))
    except ValueError:
        return None
    return first.timestamp()


def first_run(cron: str, timezone: str) -> datetime:
    """Prefect fixes its server's address as it is imported, and that is not yet known. So another process asks it."""
    if timezone not in available_timezones():
        raise InputError(f"--timezone: no zone is called {timezone!r}. Give a name such as Europe/Berlin.")
    with tempfile.TemporaryDirectory() as home, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        moment = other.submit(_ask_prefect, cron, timezone, home).result()
    if moment is None:
        raise InputError(f'--cron: {cron!r} is no schedule that Prefect can run. Every night at 2 is "0 2 * * *".')
    return datetime.fromtimestamp(moment, ZoneInfo(timezone))
