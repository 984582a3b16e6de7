"""The requests that a dataset on S3 takes."""

import pickle

import pytest

import parquet_vec as pv
from tests.support.writers import write


@pytest.fixture
def trips(s3):
    for day in range(4):
        for part in range(2):
            s3.put(f"trips/day={day}/zip=0{part}/f", write({"x": [day, part, 0]}))
    s3.put("trips/_SUCCESS", b"")
    return s3.url("trips/")


def objects_asked(s3):
    return sorted(request.path.partition("/trips/")[2] for request in s3.requests if request.span)


@pytest.mark.parametrize("pattern", ["", "day=*/*/f"])
def test_one_partition_takes_one_listing_and_a_request_for_its_files_and_the_first(s3, trips, pattern):
    table = pv.read_table(trips + pattern, filters=[("day", "==", 2)], storage_options=s3.options)
    assert table.to_pydict() == {"x": [2, 0, 0, 2, 1, 0], "day": [2] * 6, "zip": ["00"] * 3 + ["01"] * 3}
    assert objects_asked(s3) == ["day=0/zip=00/f", "day=2/zip=00/f", "day=2/zip=01/f"]
    assert pattern or len(s3.requests) == 4


def test_the_first_rows_take_one_listing_and_one_request(s3, trips):
    assert pv.dataset(trips, storage_options=s3.options).head(2)["x"].to_pylist() == [0, 0]
    assert len(s3.requests) == 2


def test_a_tree_of_more_than_one_page_is_listed_only_where_the_filter_leads(s3, trips, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "5")
    options = {"filters": [("day", "==", 2)], "storage_options": s3.options}
    dataset = pv.dataset(trips, partitioning={"day": int, "zip": int}, **options)
    assert repr(dataset).startswith("<Dataset of at least 2 files")
    assert pickle.loads(pickle.dumps(dataset)).read()["zip"].to_pylist() == [0] * 3 + [1] * 3
    assert len(dataset.files) == 8
    assert pv.read_table(trips, **options)["zip"].to_pylist() == ["00"] * 3 + ["01"] * 3


def test_kept_footers_cost_no_request_and_a_replaced_object_is_refused(s3, trips):
    dataset = pv.dataset(trips, storage_options=s3.options)
    assert dataset.count_rows() == 24
    s3.requests.clear()
    assert (dataset.count_rows([("day", "==", 1)]), s3.requests) == (6, [])
    s3.put("trips/day=0/zip=00/f", write({"x": [9, 9, 9]}))
    with pytest.raises(pv.CorruptFileError, match="changed"):
        dataset.read()
