"""`fewword serve`."""

from typing import Annotated

import typer

from fewword.cli import options


def serve(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)],
    port: Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes any free port.")] = 5001,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Answer MLflow's /invocations and /ping. With an alias, follow its promotions and rollbacks."""
    from fewword.serving import server

    server.serve(model, host, port)
