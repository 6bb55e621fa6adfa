"""The `fewword` command: its groups, `serve`, logging, and one line in place of a traceback for bad input."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from fewword.cli import options, registry, sentences, tagger, words, workspace
from fewword.errors import InputError, passing_fault

app = typer.Typer(
    help="Vectors for new words, word highlights and sentence vectors, from text with few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def serve(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=f"{options.MODEL_HELP} Or an index, or a glossary.")],
    port: options.Port = 5001,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    allow_host: options.AllowHosts = None,
) -> None:
    """Answer MLflow's /invocations and /ping. An alias is followed.

    A tagger also answers Label Studio; an index, /search; a glossary, /lookup and /mark.
    """
    from fewword.serving import server

    server.serve(model, host, port, allow_host or [])


app.add_typer(workspace.app)
app.command()(serve)
app.add_typer(registry.app, name="models")
app.add_typer(words.app, name="words")
app.add_typer(tagger.app, name="tagger")
app.add_typer(sentences.app, name="sentences")


def _log_to_standard_error() -> None:
    logger = logging.getLogger("fewword")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _fail(message: str, code: int = 1) -> None:
    print(f"fewword: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(code)


def main() -> None:
    gc.set_threshold(100_000)  # collecting while torch is imported, and again at exit, takes over a second
    atexit.register(gc.freeze)
    _log_to_standard_error()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts and servers are cleaned up
    try:
        sys.exit(app(prog_name="fewword", standalone_mode=False))
    except InputError as error:
        _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(passing_fault(error) or (f"{error.filename}: {error.strerror}." if error.filename else f"{error}."))
    except typer.Abort:
        _fail("interrupted.", 130)
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message())
            sys.exit(2)
        _fail(f"{error.format_message()} (see --help)", 2)
    except Exception as error:
        if not (message := passing_fault(error)):
            raise
        _fail(message)
