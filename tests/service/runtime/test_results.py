"""Records in, the right numbers out, on real Kafka."""

import json
import time

import numpy as np
import pytest

from eigenstream import FeatureImportance
from eigenstream_service.errors import UserError
from tests.support.streams import (
    assert_same_numbers,
    catch_up,
    latest,
    objects,
    planted,
    results,
    running,
    sample,
    spread,
)


def assert_pca_of(snapshot, rows, weights):
    mean = np.average(rows, axis=0, weights=weights)
    scale = np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))
    covariance = np.cov((rows - mean) / scale, rowvar=False, aweights=weights, ddof=0)
    values, vectors = np.linalg.eigh(covariance * len(rows) / (len(rows) - 1))
    values, vectors = values[::-1], vectors.T[::-1][: len(snapshot["components"])]
    np.testing.assert_allclose(snapshot["mean"], mean, rtol=1e-9)
    np.testing.assert_allclose(snapshot["scale"], scale, rtol=1e-9)
    np.testing.assert_allclose(snapshot["explained_variance"], values[:10], rtol=1e-9)
    np.testing.assert_allclose(snapshot["explained_variance_ratio"], values[:10] / values.sum(), rtol=1e-9)
    signs = np.sign(np.sum(vectors * snapshot["components"], axis=1, keepdims=True))
    np.testing.assert_allclose(snapshot["components"], signs * vectors, atol=1e-9)
    assert snapshot["total_weight"] == pytest.approx(weights.sum(), rel=1e-9)


def test_weighted_records_on_three_partitions_give_numpys_pca(broker):
    rows, _ = planted(5000, 40)
    weights = np.random.default_rng(1).uniform(0.1, 5, len(rows))
    topic = broker.create_topic(3)
    values = [json.dumps({"features": row, "weight": w}) for row, w in zip(rows.tolist(), weights, strict=True)]
    spread(broker, topic, values, 3)

    importance, snapshot = catch_up(broker, topic)

    assert_pca_of(snapshot, rows, weights)
    assert snapshot["offsets"] == importance["offsets"] == {"0": 1667, "1": 1667, "2": 1666}
    assert (snapshot["records"], snapshot["error_bound"], snapshot["status"]) == (5000, 0, "ok")
    assert broker.committed(f"eigenstream.{topic}", topic) == {0: 1667, 1: 1667, 2: 1666}


@pytest.mark.parametrize("width", [60, 768, 3000])
def test_planted_features_rank_first(broker, width):
    rows, columns = planted(6000, width)
    topic = broker.create_topic(3)
    spread(broker, topic, [row.tobytes() for row in rows.astype("<f4")], 3)

    importance, _ = catch_up(broker, topic, format="f32", n_features=width)

    assert set(np.argsort(importance["importance"])[-30:]) == set(columns)
    assert sum(importance["importance"]) == pytest.approx(1)
    assert (importance["error_bound"] > 0) == (width > 1024)


def test_every_layout_of_the_same_rows_gives_the_same_result(broker):
    rows, _ = planted(600, 12, groups=2, size=3)
    names = [f"x{j}" for j in range(12)]
    layouts = [
        (objects(rows), {}),
        ([f'{{"features": {text}, "source": 7}}' for text in objects(rows)], {}),
        ([json.dumps(row) for row in rows.tolist()], {"features": names}),
        ([row.tobytes() for row in rows], {"features": names, "format": "f64"}),
    ]
    outcomes = []
    for values, settings in layouts:
        topic = broker.create_topic()
        broker.send(topic, values)
        outcomes.append(catch_up(broker, topic, **settings)[0] | {"ignored": {}, "ignored_count": 0, "roles": {}})
    for outcome in outcomes[1:]:
        assert_same_numbers(outcome, outcomes[0])


def test_classic_on_one_partition_matches_the_library_on_the_same_blocks(broker):
    rows = np.random.default_rng(0).standard_normal((120, 16))
    topic = broker.create_topic()
    broker.send(topic, objects(rows))
    library = FeatureImportance(n_components=2, classic=True)
    for block in np.split(rows, 3):
        library.partial_fit(block)

    importance, _ = catch_up(broker, topic, classic=True, n_components=2, block_size=40)

    scores = library.feature_importances_
    np.testing.assert_allclose(importance["importance"], scores / scores.sum(), atol=1e-9)


def test_a_half_life_equals_the_weights_written_out_across_a_restart(broker):
    rows, _ = planted(240, 12, groups=2, size=3)
    stamps = int(time.time() * 1000) - np.random.default_rng(2).integers(0, 600_000, 24)
    topic = broker.create_topic(3)
    for index, stamp in enumerate(stamps):
        broker.send(topic, objects(rows[index * 10 : index * 10 + 10]), index % 3, timestamp=int(stamp))
        if index == 10:
            catch_up(broker, topic, half_life="2m", block_size=16)

    _, snapshot = catch_up(broker, topic, half_life="2m", block_size=16)
    _, replay = catch_up(broker, topic, half_life="2m", block_size=16, output_prefix=f"{topic}-replay")

    assert_pca_of(snapshot, rows, np.repeat(2.0 ** ((stamps - stamps.max()) / 120_000), 10))
    assert_same_numbers(snapshot, replay)


def test_a_quiet_topic_is_published_once_with_its_unfinished_block(broker):
    topic = broker.create_topic(2)
    with running(broker, topic) as wait_for:
        broker.send(topic, sample(7))
        assert wait_for(lambda: latest(broker, f"{topic}.pca", 7))["status"] == "warming_up"
        wait_for(lambda: latest(broker, f"{topic}.importance", 7))
        wait_for(lambda: broker.committed(f"eigenstream.{topic}", topic) == {0: 7})
        time.sleep(0.5)
        outputs = [f"{topic}.{name}" for name in ("importance", "pca", "state")]
        ends = [broker.end_offsets(output) for output in outputs]
        time.sleep(1)
        assert [broker.end_offsets(output) for output in outputs] == ends
    assert results(broker, f"{topic}.importance")[-1]["offsets"] == {"0": 7, "1": 0}


def test_an_empty_topic_gives_an_empty_result_when_asked_to_catch_up(broker):
    importance, snapshot = catch_up(broker, broker.create_topic())
    assert (importance["status"], importance["records"], snapshot["components"]) == ("warming_up", 0, [])


def test_a_result_too_large_for_its_topic_is_refused_at_start(broker):
    topic = broker.create_topic()
    broker.create_topic(name=f"{topic}.pca")
    with pytest.raises(UserError, match=r"32,768 features .*\.pca cannot hold: raise its max\.message\.bytes"):
        catch_up(broker, topic, format="f32", n_features=32_768)


def test_the_widest_stream_fits_the_8_mib_that_managed_clusters_allow(broker):
    topic = broker.create_topic()
    broker.create_topic(name=f"{topic}.pca", configs={"max.message.bytes": 8 * 2**20})
    broker.send(topic, [row.tobytes() for row in planted(40, 32_768)[0].astype("<f4")])
    importance, snapshot = catch_up(broker, topic, format="f32", n_features=32_768)
    assert len(importance["importance"]) == len(snapshot["components"][9]) == 32_768
    assert len(broker.read(f"{topic}.pca")[-1].value) > 8 * 2**20


def test_partitions_whose_features_together_pass_the_limit_give_a_result_at_every_start(broker):
    topic, rng = broker.create_topic(2), np.random.default_rng(0)
    for partition in (0, 1):
        names = [f"{'ab'[partition]}{j}" for j in range(17_000)]
        rows = rng.integers(0, 99, (12, len(names))).tolist()
        broker.send(topic, [json.dumps(dict(zip(names, row, strict=True))) for row in rows], partition)
    for _ in range(2):
        importance, _ = catch_up(broker, topic, n_components=2)
        assert (importance["records"], len(importance["features"])) == (24, 32_768)
        assert importance["ignored_count"] == 34_000 - 32_768
