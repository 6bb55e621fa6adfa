"""`fewword serve`."""

from typing import Annotated

import typer

from fewword.cli import options


def serve(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=f"{options.MODEL_HELP} Or an index.")],
    port: options.Port = 5001,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Answer MLflow's /invocations and /ping, Label Studio for a tagger, /search for an index. An alias is followed."""
    from fewword.serving import server

    server.serve(model, host, port)
