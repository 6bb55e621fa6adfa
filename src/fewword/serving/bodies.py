"""The body of a request to `/invocations`, in each of the forms that MLflow's own server takes."""

import io
import json
from typing import Any

import polars as pl

from fewword.errors import InputError
from fewword.registry.requests import MOST_CHARACTERS, MOST_ROWS, NO_NAMES, Row, rows_of

SHAPES = ("inputs", "instances", "dataframe_records", "dataframe_split")
Parsed = tuple[list[Row], dict[str, Any]]  # These are the rows and the parameters.


def _rows_of_split(table: Any) -> list[Row]:
    if not isinstance(table, dict) or not isinstance(table.get("data"), list):
        raise InputError("dataframe_split: expected an object with `columns` and `data`.")
    names = table.get("columns")
    if not isinstance(names, list) or not any(isinstance(name, str) for name in names):
        if any(isinstance(row, list) and len(row) > 1 for row in table["data"]):
            raise InputError(NO_NAMES)
        return table["data"]
    if len(set(map(str, names))) < len(names):
        raise InputError("dataframe_split: two columns have the same name.")
    records = []
    for number, row in enumerate(table["data"], 1):
        values = row if isinstance(row, list) else [row]
        if len(values) != len(names):
            raise InputError(f"dataframe_split, row {number}: {len(values)} values for {len(names)} columns.")
        records.append(dict(zip(map(str, names), values, strict=True)))
    return records


def parse_json(body: bytes) -> Parsed:
    try:
        request = json.loads(body)
    except ValueError as error:
        raise InputError(f"the request is not valid JSON ({error}).") from None
    shapes = [shape for shape in SHAPES if shape in request] if isinstance(request, dict) else []
    if len(shapes) != 1:
        raise InputError(f"the request must be an object with exactly one of {', '.join(SHAPES)}.")
    params = request.get("params") or {}
    if not isinstance(params, dict):
        raise InputError(f"params: expected an object; found {str(params)[:60]}.")
    if "dataframe_split" in shapes:
        return _rows_of_split(request["dataframe_split"]), params
    return rows_of(request[shapes[0]]), params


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
