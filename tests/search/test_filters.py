"""Conditions on columns: the same on the command line, by GET and by POST, whatever the file's format."""

import json
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

from fewword.errors import InputError
from fewword.formats.cell_types import as_text, typed
from fewword.search.filters import TypedColumn, conditions_of
from fewword.serving.server import app_of, live_of

TABLE = pl.DataFrame(
    {
        "id": ["t1", "t2", "t3", "t4"],
        "text": ["The pump leaks badly", "The pump is noisy", "The pump will not start", "The pump runs hot"],
        "site": ["Leeds", "York", "Leeds", None],
        "year": [2018, 2020, 2021, 2019],
        "priority": [1.0, 2.5, 1.0, 3.0],
        "open": [True, False, True, False],
        "day": [date(2024, 3, 5), date(2024, 3, 6), date(2024, 3, 5), date(2024, 4, 1)],
        "tags": [["water", "urgent"], ["noise"], ["urgent"], []],
    }
)
FLAT = TABLE.with_columns(as_text(TABLE["tags"]))
WRITERS = {"jsonl": TABLE.write_ndjson, "parquet": TABLE.write_parquet, "xlsx": FLAT.write_excel, "csv": FLAT.write_csv}
MATCHES = {
    ("site!=Leeds",): "t2 t4",
    ("site = York", "Site=Leeds"): "t1 t2 t3",
    ("site=",): "t4",
    ("year>=2020",): "t2 t3",
    ("year<=2019",): "t1 t4",
    ("year>2018", "year<2021"): "t2 t4",
    ("priority=1",): "t1 t3",
    ("priority=2.5", "priority=3.0"): "t2 t4",
    ("open=TRUE",): "t1 t3",
    ("open=True", "day=2024-04-01"): "",
    ("day=2024-03-05",): "t1 t3",
    ("day>2024-03-05",): "t2 t4",
    ("tags=urgent",): "t1 t3",
    ("tags!=urgent",): "t2 t4",
}


def ids(results):
    return " ".join(sorted(row["id"] for row in results))


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_and_each_way_of_asking_give_the_same_rows(make_index, search, tmp_path, suffix):
    WRITERS[suffix](tmp_path / f"a.{suffix}")
    assert make_index(tmp_path / f"a.{suffix}").code == 0
    client = TestClient(app_of(live_of(tmp_path / "index")))
    for where, wanted in MATCHES.items():
        got = client.get("/search", params={"query": "pump", "where": list(where)}).json()
        assert ids(got["results"]) == wanted, where
        assert client.post("/search", json={"query": "pump", "where": where}).json() == got
    for where in ({"open": True}, {"priority": 1}, {"tags": ["urgent", "fire"]}):
        assert ids(client.post("/search", json={"query": "pump", "where": where}).json()["results"]) == "t1 t3"
    half_an_emoji = json.dumps({"query": "pump", "where": {"day": "\ud83d"}})
    assert client.post("/search", content=half_an_emoji).status_code == 400

    (row,) = search("pump", "--where", "year<2019", "--where", "open!=false")
    assert [row[name] for name in TABLE.columns[2:]] == ["Leeds", 2018, 1.0, True, "2024-03-05", ["water", "urgent"]]


def rows_meeting(cells, condition):
    (read,) = conditions_of(condition, "index", ["x"])
    return TypedColumn(pl.Series("x", cells)).rows_meeting(read).nonzero()[0].tolist()


@pytest.mark.parametrize(
    ("cells", "condition", "wanted"),
    [
        (["9", "10", "NA", ""], "x>9", [1]),
        (["9", "10", "NA", ""], "x=NA", [2, 3]),
        (["1,5", "12,25"], "x<2", [0]),
        (["1,500", "900"], "x>1000", [0]),
        (["007", "7"], "x=7", [1]),
        (["1.1", "1.10"], "x=1.1", [0]),
        (["9007199254740993", "9007199254740992"], "x=9007199254740993", [0]),
        (["2024-03-05 23:00", "2024-03-06 01:00"], "x<=2024-03-05", [0]),
        (["2024-03-05T23:00+01:00", "2024-03-05T23:00Z"], "x<2024-03-05T22:30Z", [0]),
        (["31/12/2023", "02/01/2024"], "x>=2024-01-01", [1]),
        (["03/04/2024", "04/03/2024"], "x=03/04/2024", [0]),
        (["2023-Q4", "2024-Q1"], "x>=2024-Q1", [1]),
        (["['a', 'b']", "[]"], "x=b", [0]),
        ([[1, 20], [3]], "x>10", [0]),
        (["<18", "18-65"], "x=<18", [0]),
        (["New York", "York"], 'x="New York"', [0]),
    ],
)
def test_a_value_is_read_as_its_columns_type(cells, condition, wanted):
    assert rows_meeting(cells, condition) == wanted


@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        *((["a", "b"], each) for each in ("x", "=a", "x==a", "x<>a", "x~=a", "x=>a", "x>", "x!=a and x!=b", "!x=a")),
        (["1", "2"], "x!=many"),
        (["1", "2", "about 3"], "x>1"),
        (["true", "false"], "x=maybe"),
        (["2024-03-05"], "x=2024-03"),
        (["03/04/2024", "04/03/2024"], "x>2024-03-10"),
    ],
)
def test_a_condition_that_cannot_be_read_is_refused(cells, condition):
    with pytest.raises(InputError, match="cannot be read"):
        rows_meeting(cells, condition)


@given(st.lists(st.text("0123456789.,-+eE:T []'ab٣", max_size=10), min_size=1, max_size=4))
def test_any_column_is_stored_without_loss_and_each_cell_finds_its_row(cells):
    stored = typed(pl.Series("x", cells))
    assert len(stored) == len(cells)
    if not any("[" in cell for cell in cells):
        assert all(row in rows_meeting(stored, f"x={cell}") for row, cell in enumerate(cells))
