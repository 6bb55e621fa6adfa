"""What all routes share: reading a body under a limit, and answering in JSON."""

import json
from collections.abc import Callable
from typing import Any, Literal

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.requests import MOST_CHARACTERS

MOST_BYTES = 13 * MOST_CHARACTERS  # JSON can spend twelve bytes on one character.


def json_reply(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")


def refusal(message: str, status: int = 400) -> Response:
    return json_reply({"error_code": "INVALID_PARAMETER_VALUE", "message": message}, status)


async def read_body(request: Request) -> bytes:
    """What lies beyond the limit is read but not kept, so that the client gets its answer."""
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MOST_BYTES:
            chunks.append(chunk)
    if size > MOST_BYTES:
        raise InputError(f"the request has {size:,} bytes; the limit is {MOST_BYTES:,}. Send it in parts.")
    return b"".join(chunks)


def _fields_of(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request is not valid JSON ({error}).") from None
    if not isinstance(fields, dict):
        raise InputError("the request must be a JSON object.")
    return fields


def json_route(path: str, answer: Callable[[dict[str, Any]], Any], method: Literal["GET", "POST"]) -> Route:
    """`answer` gets the fields of the query or the body, in a thread of its own. It gives JSON, or a whole response."""

    async def endpoint(request: Request) -> Response:
        try:
            fields = dict(request.query_params) if method == "GET" else _fields_of(await read_body(request))
            content = await run_in_threadpool(answer, fields)
        except InputError as error:
            return refusal(str(error))
        except OSError as error:
            return refusal(f"{error.filename or 'The disk'}: {error.strerror or error}.", 500)
        return content if isinstance(content, Response) else json_reply(content)

    return Route(path, endpoint, methods=[method])
