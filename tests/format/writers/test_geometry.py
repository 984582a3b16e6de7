"""GEOMETRY, GEOGRAPHY and GeoParquet. GeoPandas and pyarrow are the oracles."""

import json
import pickle

import duckdb
import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf, list_of
from tests.support.pages import Page
from tests.support.writers import write

POINT = shapely.Point(1, 2).wkb
SHAPES = ["POINT (1 2)", "LINESTRING (0 0, 1 1)", "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))"]


def annotated(crs=None, algorithm=None, kind="GEOMETRY"):
    parameters = {1: ("binary", crs)} if crs else {}
    parameters |= {} if algorithm is None else {2: ("i32", algorithm)}
    return leaf("x", "BYTE_ARRAY", logicalType={kind: parameters})


def geo_file(described, values=(POINT,)):
    return write(pa.table({"x": list(values)}, metadata={"geo": json.dumps({"columns": {"x": described}})}))


def extension_of(table, name="x"):
    metadata = pa.table(table).schema.field(name).metadata
    return metadata[b"ARROW:extension:name"].decode(), json.loads(metadata[b"ARROW:extension:metadata"])


@pytest.mark.parametrize(
    ("name", "shown", "crs"),
    [
        ("default", "geometry(OGC:CRS84, planar)", "OGC:CRS84"),
        ("geography", "geography(OGC:CRS84, spherical)", "OGC:CRS84"),
        ("projjson", "geometry(EPSG:5070, planar)", "EPSG:5070"),
        ("srid", "geometry(srid:5070, planar)", "EPSG:5070"),
    ],
)
def test_apaches_files_reach_geopandas_with_their_crs(corpus, name, shown, crs):
    path = corpus / f"crs-{name}.parquet"
    table = pickle.loads(pickle.dumps(pv.read_table(path)))
    assert str(table.schema[1].type) == shown
    for source in (table, table.to_arrow(), pv.iter_batches(path), pv.dataset(path)):
        frame = gpd.GeoDataFrame.from_arrow(source)
        assert frame.crs == crs
        assert frame.geometry.geom_equals_exact(gpd.GeoSeries.from_wkt(frame["wkt"], crs=crs), 1e-6).all()
    assert gpd.GeoSeries.from_arrow(table[1]).crs == crs


@pytest.mark.parametrize("name", ["geospatial", "geospatial-with-nan", "crs-geography", "crs-srid"])
def test_statistics_are_those_that_pyarrow_shows(corpus, name):
    def statistics(metadata):
        chunks = (chunk for group in metadata.to_dict()["row_groups"] for chunk in group["columns"])
        return [chunk["geo_statistics"] for chunk in chunks]

    path = corpus / f"{name}.parquet"
    assert statistics(pv.read_metadata(path)) == statistics(pq.read_metadata(path))


def test_statistics_by_name(corpus):
    group = pv.ParquetFile(corpus / "geospatial.parquet").metadata.row_group(0)
    assert [group.column(i).is_geo_stats_set for i in range(3)] == [False, False, True]
    assert (group.column(2).geo_statistics.xmin, group.column(2).geo_statistics.mmax) == (10, 1600)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=laea +lat_0=12", None])
@pytest.mark.parametrize("version", ["1.0.0", "2.0.0"])
def test_frames_of_geopandas_come_back(tmp_path, crs, version):
    frame = gpd.GeoDataFrame({"n": range(4)}, geometry=gpd.GeoSeries.from_wkt([*SHAPES, None]), crs=crs)
    frame["other"] = gpd.GeoSeries.from_wkt([None, *SHAPES], crs="EPSG:32633")
    frame.to_parquet(tmp_path / "frame.parquet", schema_version=version)
    table = pv.read_table(tmp_path / "frame.parquet")
    assert_geodataframe_equal(gpd.GeoDataFrame.from_arrow(table), frame)
    assert_geodataframe_equal(gpd.GeoDataFrame.from_arrow(table.to_arrow()), frame)
    assert (table["geometry"].type.crs is None, table["other"].type.edges) == (crs is None, "planar")


@pytest.mark.parametrize("shape", SHAPES)
def test_geoparquets_own_encodings_need_no_stored_arrow_schema(tmp_path, shape):
    frame = gpd.GeoDataFrame(geometry=gpd.GeoSeries.from_wkt([shape]), crs="EPSG:3857")
    frame.to_parquet(tmp_path / "frame.parquet", geometry_encoding="geoarrow", schema_version="1.1.0")
    stored = pq.read_table(tmp_path / "frame.parquet")
    with pq.ParquetWriter(tmp_path / "bare.parquet", stored.schema, store_schema=False) as writer:
        writer.write_table(stored)
        writer.add_key_value_metadata({"geo": stored.schema.metadata[b"geo"]})
    for name in ("frame.parquet", "bare.parquet"):
        assert_geodataframe_equal(gpd.GeoDataFrame.from_arrow(pv.read_table(tmp_path / name)), frame)


@pytest.mark.parametrize("version", ["V1", "V2", "BOTH", "NONE"])
def test_files_of_duckdb_go_to_geopandas_and_back_to_duckdb(tmp_path, version):
    query = "SELECT 'POINT (1 2)'::GEOMETRY AS x"
    duckdb.execute(f"COPY ({query}) TO '{tmp_path}/x' (FORMAT parquet, GEOPARQUET_VERSION '{version}')")
    places = pv.read_table(tmp_path / "x")
    frame = gpd.GeoDataFrame.from_arrow(places)
    assert (frame.crs, frame["x"][0].wkb, places["x"][0]) == ("OGC:CRS84", POINT, POINT)
    assert duckdb.sql("SELECT ST_AsText(x) FROM places").fetchall() == [("POINT (1 2)",)]
    assert places.to_polars()["x"].to_list() == places.to_pandas()["x"].tolist() == [POINT]


@pytest.mark.parametrize(
    ("node", "metadata"),
    [
        (annotated("EPSG:3857"), {"crs": "EPSG:3857"}),
        (annotated('{"name": "mine"}'), {"crs": {"name": "mine"}, "crs_type": "projjson"}),
        (annotated("srid:7"), {"crs": "7", "crs_type": "srid"}),
        (annotated("srid:0"), {}),
        (annotated("SRID:0"), {}),
        (annotated("projjson:absent"), {"crs": "projjson:absent"}),
        (annotated("EPSG:4269", 4, "GEOGRAPHY"), {"crs": "EPSG:4269", "edges": "karney"}),
        (annotated("EPSG:4269", 99, "GEOGRAPHY"), {"crs": "EPSG:4269", "edges": "unknown"}),
    ],
)
def test_arrow_gets_the_crs_and_the_edges(node, metadata):
    assert extension_of(pv.read_table(column_file(node, [Page([POINT])]))) == ("geoarrow.wkb", metadata)


def test_a_reference_inside_a_list_is_resolved():
    keys = {"key_value_metadata": [{"key": "k", "value": '{"name": "mine"}'}]}
    schema = pv.read_schema(column_file(list_of("x", annotated("projjson:k")), footer=keys))
    assert str(schema["x"].type) == "list<geometry(mine, planar)>"


def test_a_crs_stays_text_and_short():
    shown = str(pv.read_schema(column_file(annotated(b"\x1b[2J\xff" + b"[" * 100_000)))["x"].type)
    assert shown.isprintable()
    assert len(shown) < 120


def test_bounds_of_a_geometry_are_not_believed():
    chunk = Chunk([Page([POINT])], meta={"statistics": {"min_value": b"a", "max_value": b"b"}})
    assert pv.read_table(column_file(annotated(), chunk), filters=[("x", "==", POINT)]).num_rows == 1


def test_geoparquets_edges_and_unknown_crs():
    table = pv.read_table(geo_file({"encoding": "WKB", "crs": None, "edges": "spherical"}))
    assert extension_of(table) == ("geoarrow.wkb", {"edges": "spherical"})


@pytest.mark.parametrize(
    "described",
    [
        5,
        {},
        {"encoding": "point"},
        {"encoding": []},
        {"encoding": "WKB", "crs": 5},
        {"encoding": "WKB", "edges": 1},
    ],
)
def test_geoparquet_metadata_that_does_not_fit_is_ignored(described):
    assert str(pv.read_table(geo_file(described))["x"].type) == "binary"
    assert pv.read_table(geo_file({"encoding": "WKB"}, [1]))["x"].to_pylist() == [1]


def test_files_must_agree_on_the_crs():
    def file(crs):
        return geo_file({"encoding": "WKB", "crs": crs})

    defined = {"name": "Pseudo-Mercator", "id": {"authority": "EPSG", "code": 3857}}
    assert pv.read_table([file("EPSG:3857"), file(defined)])["x"].type.crs == "EPSG:3857"
    assert pv.read_table([file("EPSG:4326"), column_file(annotated())])["x"].type.crs == "EPSG:4326"
    assert str(pv.read_table([file(defined), write({"x": [POINT]})])["x"].type) == "binary"
    with pytest.raises(pv.ParquetError, match=r"geometry\(EPSG:4326, planar\) here but geometry\(EPSG:3857"):
        pv.read_table([file(defined), file("EPSG:4326")])


@pytest.mark.parametrize("crs", ["EPSG:3857", "srid:3857", {"name": "A plane"}])
def test_a_schema_gives_no_other_crs_to_the_coordinates(crs):
    own, other, unknown = (geo_file({"encoding": "WKB", "crs": each}) for each in (crs, "EPSG:4326", None))
    table = pv.read_table(own)
    for schema in (table.schema, table.to_arrow().schema, {"x": table["x"].type}):
        assert pv.read_table(own, schema=schema)["x"].type == table["x"].type
        assert pv.read_table(unknown, schema=schema)["x"].type == table["x"].type
        with pytest.raises(pv.ParquetError, match=r"geometry\(EPSG:4326, planar\) here"):
            pv.read_table(other, schema=schema)
    assert b"geo" not in pv.read_table([own, other], schema={"x": "binary"}).schema.metadata
    assert b"geo" in pv.read_table([own, own], schema={"x": "binary"}).schema.metadata


def test_a_schema_that_only_refers_to_a_crs_does_not_know_it(corpus):
    path = corpus / "crs-projjson.parquet"
    assert pv.read_table(path, schema=pq.read_schema(path))["geometry"].type.crs is None
