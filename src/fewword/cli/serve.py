"""`fewword serve`."""

from typing import Annotated

import typer

from fewword.cli import options


def serve(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)],
    port: options.Port = 5001,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Answer MLflow's /invocations and /ping, and for a tagger Label Studio too. An alias is followed."""
    from fewword.serving import server

    server.serve(model, host, port)
