"""HTTP requests: their bodies, checked by pydantic, and the JSON replies to them."""

import io
import json
from collections.abc import Callable
from typing import Any, Literal, get_origin

import polars as pl
from pydantic import ConfigDict, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.predict import MOST_CHARACTERS, MOST_ROWS, NO_NAMES, Row, rows_of
from fewword.settings import Settings

MOST_BYTES = 13 * MOST_CHARACTERS  # JSON can spend twelve bytes on one character.

SHAPES = ("inputs", "instances", "dataframe_records", "dataframe_split")
Parsed = tuple[list[Row], dict[str, Any]]  # These are the rows and the parameters.


def json_reply(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False, default=str), status, media_type="application/json")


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


def _json_of(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise InputError("the request is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"the request is not valid JSON ({error}).") from None


def _query_of(request: Request, shape: type[Settings]) -> dict[str, Any]:
    """A field that takes a list may be repeated."""
    lists = {name for name, field in shape.model_fields.items() if get_origin(field.annotation) is list}
    query = request.query_params
    return {name: query.getlist(name) if name in lists else query[name] for name in query}


def json_route(
    method: Literal["GET", "POST"], path: str, answer: Callable[..., Any], shape: type[Settings] | None = None
) -> Route:
    """`answer` runs in a thread, and is given the query or the body as a `shape`. It gives JSON or a whole response."""

    async def endpoint(request: Request) -> Response:
        try:
            if shape is None:
                arguments = []
            elif method == "GET":
                arguments = [shape.parse(_query_of(request, shape), "the request", strict=False)]
            else:
                arguments = [shape.parse(_json_of(await read_body(request)), "the request")]
            content = await run_in_threadpool(answer, *arguments)
        except InputError as error:
            return refusal(str(error))
        except OSError as error:
            return refusal(f"{error.filename or 'The disk'}: {error.strerror or error}.", 500)
        return content if isinstance(content, Response) else json_reply(content)

    return Route(path, endpoint, methods=[method])


class OpenRequest(Settings):
    """A request of another tool's protocol. Its further fields are ignored."""

    model_config = ConfigDict(extra="ignore")


class SplitTable(OpenRequest):
    columns: list[str | int] = Field(default_factory=list)
    data: list[Any]

    def rows(self) -> list[Row]:
        lists = [row if isinstance(row, list) else [row] for row in self.data]
        if not any(isinstance(name, str) for name in self.columns):
            if any(len(row) > 1 for row in lists):
                raise InputError(NO_NAMES)
            return self.data
        if len(set(map(str, self.columns))) < len(self.columns):
            raise InputError("dataframe_split: two columns have the same name.")
        for number, row in enumerate(lists, 1):
            if len(row) != len(self.columns):
                raise InputError(f"dataframe_split, row {number}: {len(row)} values for {len(self.columns)} columns.")
        return [dict(zip(map(str, self.columns), row, strict=True)) for row in lists]


class Invocation(OpenRequest):
    """The JSON body of `/invocations`, in each of the forms that MLflow's own server takes."""

    inputs: Any = None
    instances: Any = None
    dataframe_records: Any = None
    dataframe_split: SplitTable | None = None
    params: dict[str, Any] | None = None


def parse_json(body: bytes) -> Parsed:
    request = Invocation.parse(_json_of(body), "the request")
    shapes = request.model_fields_set - {"params"}
    if len(shapes) != 1:
        raise InputError(f"the request must be an object with exactly one of {', '.join(SHAPES)}.")
    rows = request.dataframe_split.rows() if request.dataframe_split else rows_of(getattr(request, shapes.pop()))
    return rows, request.params or {}


def parse_csv(body: bytes) -> Parsed:
    try:
        table = pl.read_csv(io.BytesIO(body), infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the request is not valid CSV in UTF-8 ({str(error).splitlines()[0]}).") from None
    return table.fill_null("").to_dicts(), {}


def parse_parquet(body: bytes) -> Parsed:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(body))
        groups = (file.metadata.row_group(number) for number in range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        if file.metadata.num_rows > MOST_ROWS or unpacked > 8 * MOST_CHARACTERS:
            raise InputError(f"the limit is {MOST_ROWS:,} rows and {MOST_CHARACTERS:,} characters. Send it in parts.")
        return file.read().to_pylist(), {}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the request is not valid Parquet ({error}).") from None


PARSERS = {"application/json": parse_json, "text/csv": parse_csv, "application/vnd.apache.parquet": parse_parquet}
