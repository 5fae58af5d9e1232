"""--target and --categorical, from messages to results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenstream import TargetImportance, WeightedPCA
from eigenstream_service.cli import main
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import analyse, feed, messages, restored
from tests.support.streams import catch_up, spread


def customers(n=1500, seed=0):
    """Spend depends on the plan and on visits. A fifth of the records lack it, and `region` has a late value."""
    rng = np.random.default_rng(seed)
    plan, visits = rng.choice(["free", "team", "firm"], n), rng.normal(20, 4, n)
    frame = pd.DataFrame(
        {
            "ts": 1.8e9 + np.arange(n),
            "plan": plan,
            "visits": visits,
            "age": rng.normal(40, 9, n),
            "region": np.where(np.arange(n) < n // 2, rng.choice(["n", "s"], n), rng.choice(["n", "s", "e"], n)),
            "order": [f"o{each:x}" for each in rng.integers(2**40, size=n)],
            "spend": np.where(rng.random(n) < 0.2, np.nan, visits + 12 * (plan == "firm") + rng.normal(0, 3, n)),
        }
    )
    return frame, [{name: value for name, value in row.items() if value == value} for row in frame.to_dict("records")]


def assert_as_the_library(target, frame, name):
    features = frame.drop(columns=name)
    model = TargetImportance().fit(features, frame[name])
    shares = dict(zip(target["features"], target["importance"], strict=True))
    assert_allclose([shares.get(each, 0) for each in features], model.feature_importances_, atol=1e-9)
    assert target["r2"] == pytest.approx(model.r2_, abs=1e-9)
    assert target["selected_features"][:2] == features.columns[model.select(2)].tolist()
    assert_allclose(target["selected_r2"][:2], model.selected_r2(2), atol=1e-9)


@pytest.mark.parametrize(("name", "kind", "records"), [("spend", "number", 1200), ("plan", "class", 1500)])
def test_three_partitions_and_a_restart_give_the_librarys_numbers(broker, name, kind, records):
    frame, values = customers()
    topic = broker.create_topic(3)
    spread(broker, topic, [json.dumps(each) for each in values[:600]], 3)
    catch_up(broker, topic, target=name)
    spread(broker, topic, [json.dumps(each) for each in values[600:]], 3)

    importance, pca = catch_up(broker, topic, target=name)

    target = importance["target"]
    assert (importance["records"], target["kind"], target["status"]) == (1500, kind, "ok")
    assert target["records"] == frame[name].count() == pytest.approx(records, abs=50)
    assert not {name, "ts", "order"} & {*target["features"], *importance["features"], *pca["features"]}
    roles = {field: each["role"] for field, each in importance["roles"].items()}
    assert roles.items() >= {name: "target", "ts": "time", "region": "category", "order": "ignored"}.items()
    assert_as_the_library(target, frame, name)


@pytest.mark.parametrize(
    "options",
    [
        {"target": "spend"},
        {"target": "plan", "categorical": ["region"], "sketch_size": 3},
        {"categorical": ["plan", "region"]},
    ],
)
def test_batching_publishing_and_restoring_change_no_number(options):
    _, values = customers(700)
    values[400:] = [each | {"late": index % 7} for index, each in enumerate(values[400:])]
    settings = PipelineSettings(block_size=64, **options)
    partition = Partition(settings)
    for piece in np.split(np.array(values), np.sort(np.random.default_rng(0).choice(700, 12, replace=False))):
        messages(feed(partition, piece.tolist()), **options)
        partition = restored(partition, settings)

    whole = feed(Partition(settings), values)
    for ours, expected in zip(messages(partition, **options), messages(whole, **options), strict=True):
        assert ours | {"timestamp": 0} == expected | {"timestamp": 0}


@pytest.mark.parametrize("name", ["spend", "plan"])
def test_a_file_gives_the_librarys_numbers(tmp_path, capsys, name):
    frame, _ = customers()
    frame.to_csv(tmp_path / "customers.csv", index=False)
    assert not main(["analyze", str(tmp_path / "customers.csv"), "--target", name, "--json"])
    assert_as_the_library(json.loads(capsys.readouterr().out)["importance"]["target"], frame, name)


@pytest.mark.parametrize("missing", ["mean", "zero", "reject"])
def test_a_record_without_the_target_counts_for_everything_else(missing):
    frame, values = customers(300)
    importance, _ = analyse(values, target="spend", missing=missing)
    assert (importance["records"], importance["target"]["records"]) == (300, frame["spend"].count())


def test_a_random_target_claims_nothing_and_an_absent_one_is_pointed_out():
    _, values = customers(300)
    target = analyse(values, target="age")[0]["target"]
    assert (target["status"], target["r2"], target["selected_features"]) == ("no_structure", 0, [])
    assert not any(target["importance"])

    importance, _ = analyse(values, target="typo")
    assert importance["target"] is None
    assert "No record has had the target typo." in importance["warnings"]


def test_two_spellings_of_a_class_are_pointed_out():
    importance, _ = analyse(
        [{"x": index % 5, "y": [">50K", "<=50K", " >50k."][index % 3]} for index in range(30)], target="y"
    )
    assert "The target y has both '>50K' and ' >50k.', which count as different classes." in importance["warnings"]


def test_records_with_no_number_at_all_are_ranked_by_their_categories():
    values = [{"odour": "abc"[index % 3], "cap": "xy"[index % 2], "edible": index % 3 == 0} for index in range(120)]
    target = analyse(values, target="edible")[0]["target"]
    assert (target["selected_features"][0], target["r2"]) == ("odour", pytest.approx(1))
    importance, _ = analyse(values, categorical=["*"])
    assert importance["redundant"] == {"edible": {"of": ["odour"], "r2": 1}}


def test_a_number_named_by_categorical_is_classes():
    values = [{"grade": index % 3, "x": index % 3 == 1, "y": index * 7 % 11} for index in range(90)]
    target = analyse(values, target="grade", categorical=["grade"])[0]["target"]
    assert (target["kind"], target["classes"], target["selected_features"][0]) == ("class", 3, "x")


def test_categories_stay_out_of_importance_and_pca_unless_they_are_named():
    _, values = customers()
    values = [each for each in values if "spend" in each]
    assert analyse(values)[1]["features"] == ["visits", "age", "spend"]

    importance, pca = analyse(values[::2], values[1::2], categorical=["plan", "region"])

    shares = dict(zip(importance["features"], importance["importance"], strict=True))
    assert shares.keys() == {"visits", "age", "spend", "plan", "region"}
    assert shares["plan"] > 0.2 > 0.1 > shares["region"]
    assert importance["mean"][importance["features"].index("plan")] is None
    assert not any(importance["missing_ratio"])
    assert sorted(pca["categories"]["region"]) == ["e", "n", "s"]
    scores = WeightedPCA.from_snapshot(pca).transform(values)
    assert_allclose(scores.var(axis=0, ddof=1), pca["explained_variance"], atol=1e-9)


@pytest.mark.parametrize("values", [2, 5, 200])
def test_a_categorys_own_indicators_are_no_structure(values):
    rng = np.random.default_rng(0)
    records = [{"kind": f"k{rng.integers(values)}", "x": rng.normal(), "y": rng.normal()} for _ in range(2000)]
    importance, pca = analyse(records, categorical=["kind"])
    assert (importance["status"], importance["redundant"], pca["n_significant"]) == ("no_structure", {}, 0)
    assert len(pca["features"]) == 2 + min(values, 65)
