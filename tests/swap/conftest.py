"""Files for the tests that compare our stand-ins with pyarrow and pandas."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NAN = float("nan")
SHIPS = pa.table(
    {
        "port": ["Kiel", "Oslo", "Kiel", "a port with a long name", None, "Oslo"],
        "decks": [9, 12, None, 7, 8, 12],
        "crew": pa.array(range(6), pa.uint16()),
        "knots": [21.5, NAN, -0.0, None, 25.5, 0.1],
        "draft": pa.array([0.1, 0.2, NAN, None, 0.0, 1.5], pa.float32()),
        "built": [datetime(2000 + n, 1, 1) for n in range(6)],
        "seen": pa.array([datetime(2020, 1, n + 1, tzinfo=UTC) for n in range(6)], pa.timestamp("s", "CET")),
        "sold": [date(2020, 1, 1), None] * 3,
        "leaves": [time(9, 30)] * 6,
        "trip": [timedelta(hours=n) for n in range(6)],
        "fare": [Decimal("1.50"), None, Decimal("-2.25")] * 2,
        "open": [True, False, None] * 2,
        "id": pa.array([uuid.UUID(int=n).bytes for n in range(6)], pa.binary(16)),
        "note": pa.array(list("abcdef"), pa.large_string()),
        "class": pa.DictionaryArray.from_arrays(pa.array([2, 0] * 3, pa.int8()), list("zyx"), ordered=True),
        "berth": pa.array([3, 1, 3, 2, 1, 3]).dictionary_encode(),
        "stops": [["a"], [], None, ["b", "c"], ["a"], []],
        "hull": [{"size": {"length": n, "beam": 2}, "paint": "red"} for n in range(5)] + [None],
        "cabins": [[{"beds": 2, "name": "x"}], []] * 3,
        "tags": pa.array([[("k", 1)], None] * 3, pa.map_(pa.string(), pa.int8())),
    },
    metadata={"owner": "line"},
)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swap")
    described = SHIPS.cast(SHIPS.schema.set(2, pa.field("crew", pa.uint16(), False, {"unit": "people"})))
    pq.write_table(described, folder / "ships", row_group_size=4)
    pq.write_table(SHIPS, folder / "bare", store_schema=False, use_deprecated_int96_timestamps=True)
    frame = pd.DataFrame(
        {
            "year": [2024, 2023, 2024, 999],
            "city": ["Oslo", "New York", "Oslo", "a/b"],
            "paid": [True, False, True, True],
            "fare": [1.5, 2.5, None, 4.0],
            "seats": pd.array([1, None, 3, 4], "Int8"),
            "kind": pd.Categorical(["m", "s", "m", "m"], ["s", "m", "l"], ordered=True),
            "stars": pd.Categorical([5, 3, 5, 4]),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "at": pd.date_range("2024-01-01", periods=4, tz="Europe/Oslo"),
        }
    )
    frame.attrs = {"source": "meter"}
    frame.to_parquet(folder / "frame")
    frame.set_axis(pd.RangeIndex(10, 18, 2)).to_parquet(folder / "ranged")
    frame.set_index(["city", "year"]).to_parquet(folder / "indexed")
    frame.to_parquet(folder / "hive", partition_cols=["year", "city", "paid"])
    pq.write_to_dataset(pa.table({"month": ["01", "02"], "n": [1, 2]}), folder / "months", ["month"])
    for year in (2023, 2024):
        (folder / "plain" / str(year)).mkdir(parents=True)
        pq.write_table(pa.table({"n": [year % 10]}), folder / "plain" / str(year) / "_part")
        pq.write_table(pa.table({"n": [year % 100]}), folder / "plain" / str(year) / "part")
    (folder / "empty").mkdir()
    return folder


@pytest.fixture
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
