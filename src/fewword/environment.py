"""Environment variables, which also reach the processes that fewword starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

DEVICE = "FEWWORD_DEVICE"
CACHE = "FEWWORD_CACHE"  # the folder for converted models

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set these for the block, and for the processes that it starts."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def bypass_for_loopback() -> None:
    """Set the variables that HTTP clients read, for this process and its children. Other hosts keep their proxy."""
    named = ",".join(os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY")).replace(" ", "")
    hosts = dict.fromkeys(filter(None, [*named.split(","), *LOOPBACK]))
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = "*" if "*" in hosts else ",".join(hosts)
    for name in ("all_proxy", "ALL_PROXY"):
        if os.environ.get(name, "").startswith("socks://"):  # GNOME writes this, and httpx wants the version.
            os.environ[name] = os.environ[name].replace("socks://", "socks5://")
