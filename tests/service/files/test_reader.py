import gzip
import json
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from eigenstream_service.errors import UserError
from eigenstream_service.files import documents, reader
from tests.support.files import analysed, csv_text, pieces_of, sample, saved, table_of

VALUES = sample()
RECORDS = [{"a": index, "note": 'é ] } " ,', "nested": {"b": [1.5, None]}} for index in range(200)]


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(record) + "\n\n" for record in RECORDS),
        "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2, ensure_ascii=False),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
    ids=["lines", "Windows lines", "array", "indented array", "indented objects"],
)
def test_json_comes_apart_into_its_records_across_chunks(tmp_path, monkeypatch, text):
    monkeypatch.setattr(reader, "_HEAD_CHARACTERS", 300)
    monkeypatch.setattr(documents, "_CHUNK_CHARACTERS", 300)
    pieces, _ = pieces_of(saved(tmp_path, text, "records"))
    assert [json.loads(value) for piece in pieces for value in piece.values] == RECORDS


@pytest.mark.parametrize("text", ["[1, 2]\n[3, 4]\n", "[[1, 2],\n[3, 4]]"])
def test_positional_records_may_be_lines_or_one_array(tmp_path, text):
    [piece], _ = pieces_of(saved(tmp_path, text, "rows.json"))
    assert (piece.values, piece.lines.tolist()) == ([b"[1, 2]", b"[3, 4]"], [1, 2])


@pytest.mark.parametrize("order", "CF")
def test_npy_rows_are_records_in_either_memory_order(tmp_path, order):
    np.save(tmp_path / "x.npy", np.array(VALUES, order=order))
    zipped = saved(tmp_path, gzip.compress((tmp_path / "x.npy").read_bytes()), "x.npy.gz")
    for path in (tmp_path / "x.npy", zipped):
        names, values, _ = table_of(path)
        assert names == ["f0", "f1", "f2"]
        np.testing.assert_array_equal(values, VALUES)


def test_a_structured_array_names_its_columns(tmp_path):
    np.save(tmp_path / "x.npy", np.array([(1, "a", 2.5)], [("n", "i2"), ("s", "U1"), ("x", "f4")]))
    names, values, reading = table_of(tmp_path / "x.npy")
    assert (names, values.tolist(), list(reading.ignored)) == (["n", "x"], [[1, 2.5]], ["s"])


@pytest.mark.parametrize("array", [np.zeros(3), np.zeros((2, 2, 2)), np.array([[1j]]), np.array([[{}]])])
def test_an_array_that_is_no_table_of_real_numbers_is_refused(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(UserError, match="numbers"):
        table_of(tmp_path / "x.npy")


def test_parquet_columns_of_every_numeric_kind_are_read_and_nesting_is_spread(tmp_path):
    columns = {
        "whole": [1, None],
        "flag": [True, False],
        "money": [Decimal("1.25"), Decimal("2.50")],
        "quoted": ["3.5", "NA"],
        "user": [{"age": 41}, None],
        "vector": [[1.0, 2.0], None],
        "city": pa.array(["Oslo", "Rome"]).dictionary_encode(),
        "tags": [["a"], ["b", "c"]],
        "when": pa.array([10**9, 2 * 10**9], pa.timestamp("ns", "Europe/Oslo")),
        "__index_level_0__": [5, 3],
    }
    parquet.write_table(pa.table(columns), tmp_path / "x.parquet")
    [table], reading = pieces_of(tmp_path / "x.parquet", time_field="when")
    assert table.names == ["whole", "flag", "money", "quoted", "user.age", "vector.0", "vector.1"]
    np.testing.assert_array_equal(table.values, [[1, 1, 1.25, 3.5, 41, 1, 2], [np.nan, 0, 2.5, *[np.nan] * 4]])
    assert set(reading.ignored) == {"city", "tags", "when", "__index_level_0__"}
    assert table.times.tolist() == [1000, 2000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no records"),
        ("a,b\n", "holds no records"),
        ("[]", "holds no records"),
        ("a,b\nZürich,1\n".encode("cp1252"), "not utf-8 text.*--encoding"),
        ("a,b\n1,2\n".encode("utf-16"), "not utf-8 text.*--encoding"),
        (gzip.compress(csv_text(VALUES).encode())[:-20], "cut short"),
        (b"PAR1\x15\x00 and no footer", "not readable as Parquet"),
        ('[{"a": 1},\n{"a": 2},\n{"a"', "line 3.*cut short"),
        ('[{"a": 1},\n{"a": 2}', "line 2.*cut short"),
        ("[" * 100_000, "nested too deeply"),
        ("x" * 2**25, "longer than the limit"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_read_gets_a_message_with_its_name_and_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=f"input.*{message}"):
        pieces_of(saved(tmp_path, content, "input"))


def test_another_encoding_is_read_when_named(tmp_path):
    path = saved(tmp_path, "größe\tb\n1\t2\n".encode("utf-16"))
    assert table_of(path, encoding="utf-16")[0] == ["größe", "b"]


def test_a_path_is_never_a_glob(tmp_path):
    saved(tmp_path, "a,b\n1,2\n", "x1.csv")
    assert table_of(saved(tmp_path, "a,b\n7,8\n", "x[1].csv"))[1].tolist() == [[7, 8]]
    with pytest.raises(UserError, match="No such file"):
        table_of(tmp_path / "*.csv")


def test_without_the_files_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "eigenstream_service.files.delimited", raising=False)
    with pytest.raises(UserError, match=r"needs pyarrow.*pip install pyarrow"):
        table_of(saved(tmp_path, "a,b\n1,2\n"))


@pytest.mark.parametrize(
    ("cell", "unit"),
    [("2024-01-02", "s"), ("2024-01-02T01:00:00+01:00", "s"), ("1704153600", "s"), ("1704153600000", "ms")],
)
def test_times_may_be_dates_or_numbers_in_a_table_or_in_json(tmp_path, cell, unit):
    for field, text in (("t", f"t,k,a\n{cell},x,1\n"), ("meta.t", json.dumps({"meta": {"t": cell}, "k": "x", "a": 1}))):
        results = analysed(saved(tmp_path, text, "input"), time_field=field, time_unit=unit, by="k")
        assert results.keyed["keys"]["x"].last_seen.timestamp() == 1_704_153_600


@pytest.mark.parametrize(
    ("cell", "message"),
    [("01/02/2024", "'01/02/2024'.*ISO 8601"), ("", "is missing")],
)
def test_a_time_in_doubt_stops_with_its_line(tmp_path, cell, message):
    with pytest.raises(UserError, match=f"line 3.*{message}"):
        pieces_of(saved(tmp_path, f"t,a\n2024-01-01,1\n{cell},2\n"), time_field="t")


def test_parquet_whose_footer_counts_no_rows_is_read_by_its_row_groups(tmp_path):
    path = tmp_path / "x.parquet"
    parquet.write_table(pa.table({"a": np.arange(77.0)}), path)
    # Thrift writes the footer's total as the first 64-bit field with this value, in zigzag form.
    stored = path.read_bytes()
    footer = len(stored) - 8 - int.from_bytes(stored[-8:-4], "little")
    path.write_bytes(stored[:footer] + stored[footer:].replace(b"\x16\x9a\x01", b"\x16\x80\x00", 1))
    assert parquet.read_metadata(path).num_rows == 0
    assert table_of(path)[1][:, 0].tolist() == list(range(77))


def test_a_time_in_the_future_matters_only_under_a_half_life(tmp_path):
    path = saved(tmp_path, "t,a\n1704153600,1\n17041536000,2\n")
    assert analysed(path, time_field="t").pca.records == 2
    with pytest.raises(UserError, match=r"line 3.*future.*--time-unit"):
        analysed(path, time_field="t", half_life="1h")
