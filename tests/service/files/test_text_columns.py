"""A table's text, as keys, filters, classes and categories."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.files import analysed


def frame(rows=900):
    random = np.random.default_rng(0)
    fault = random.choice(["none", "leak", "wear"], rows)
    return pd.DataFrame(
        {
            "region": random.choice(["NA", "EU", "007"], rows),
            "fault": fault,
            "broken": fault != "none",
            "flow": random.normal(size=rows) - 3 * (fault == "leak"),
            "noise": random.normal(size=rows),
            "shake": random.normal(size=rows) + 3 * (fault == "wear"),
        }
    )


@pytest.fixture(params=["csv", "parquet", "jsonl"])
def path(request, tmp_path):
    table, path = frame(), tmp_path / f"data.{request.param}"
    if request.param == "csv":
        table.to_csv(path, index=False)
    elif request.param == "parquet":
        table.to_parquet(path)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in table.to_dict("records")))
    return path


def test_none_is_a_class_and_booleans_are_two(path):
    target = analysed(path, target="fault", exclude="broken").importance.target
    assert (target.kind, target.classes, target.records) == ("class", 3, 900)
    assert set(target.selected_features[:2]) == {"flow", "shake"}
    target = analysed(path, target="broken", exclude="fault").importance.target
    assert (target.kind, target.classes) == ("class", 2)


@pytest.mark.parametrize(
    ("condition", "rows"), [("region=NA", frame().region == "NA"), ("broken=true", frame().broken)]
)
def test_a_filter_takes_a_cell_as_it_is_written(path, condition, rows):
    result = analysed(path, where=condition).importance
    assert (result.records, result.filtered) == (rows.sum(), 900 - rows.sum())


def test_a_key_keeps_its_leading_zeros(path):
    keys = analysed(path, by="region").keyed["keys"]
    assert {key: each.records for key, each in keys.items()} == frame().region.value_counts().to_dict()


def test_a_scale_with_an_open_end_does_not_stop_the_read_and_can_be_a_category(tmp_path):
    table = frame()[["flow", "noise"]].assign(children=np.resize(["0", "1", "0", "2", "0", "1", "3+"], 900))
    table.to_csv(path := tmp_path / "data.csv", index=False)
    assert "'3+'" in analysed(path).importance.warnings[0]
    assert "children=3+" in analysed(path, categorical="children").pca.features


def test_a_stray_word_far_down_a_column_of_ids_does_not_stop_the_read(tmp_path):
    table = frame()[["flow", "noise"]].assign(user_id=[*range(5000, 5899), "guest"])
    table.to_csv(path := tmp_path / "data.csv", index=False)
    result = analysed(path).importance
    assert (result.records, result.features) == (900, ["flow", "noise"])


def test_an_envelope_is_weighted_in_parquet_as_in_json(tmp_path):
    table, weights = frame()[["flow", "noise"]], np.arange(900) % 5 + 1.0
    records = [{"features": row, "weight": w} for row, w in zip(table.to_dict("records"), weights, strict=True)]
    pd.DataFrame(records).to_parquet(path := tmp_path / "data.parquet")
    pca = analysed(path).pca
    assert pca.features == ["flow", "noise"]
    np.testing.assert_allclose(pca.mean, np.average(table, 0, weights))
