import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from eigenstream import WeightedPCA

MESSAGE = {
    "schema_version": 1,
    "records": 500,
    "features": ["age", "user.income", "embedding.0"],
    "sketch_size": 3,
    "error_bound": 0,
    "mean": [40, 100, 0],
    "scale": [10, 50, 1],
    "components": [[0.6, 0.8, 0], [0, 0, 1]],
    "explained_variance": [4, 1],
    "explained_variance_ratio": [0.7, 0.2],
}
SCORES = [[2.2, 3]]


@pytest.mark.parametrize("message", [MESSAGE, json.dumps(MESSAGE), json.dumps(MESSAGE).encode()])
def test_a_message_in_any_form_gives_a_fitted_estimator(message):
    pca = WeightedPCA.from_snapshot(message)
    assert (pca.n_samples_seen_, pca.n_components_, pca.n_features_in_) == (500, 2, 3)
    assert pca.feature_names_in_.tolist() == MESSAGE["features"]
    assert pca.get_feature_names_out().tolist() == ["weightedpca0", "weightedpca1"]
    assert_allclose(pca.inverse_transform(SCORES), [[53.2, 188, 3]])


@pytest.mark.parametrize(
    "records",
    [
        np.array([[50, 200, 3]]),
        pd.DataFrame({"note": ["x"], "embedding.0": [3], "user.income": [200], "age": [50]}),
        {"embedding.0": 3, "user.income": 200, "age": 50, "id": "x"},
        [{"age": "50", "user": {"income": 200}, "embedding": [3, 9]}],
        {"features": {"age": 50, "user": {"income": 200}, "embedding": [3]}, "weight": 2},
        {"features": [50, 200, 3]},
        b'{"before": null, "op": "c", "after": {"age": {"int": 50}, "user.income": 200, "embedding": [3]}}',
        {"age": np.int64(50), "user": {"income": 200}, "embedding": np.array([3.0]), "features": ["wifi"]},
        sparse.csr_array([[50, 200, 3]]),
    ],
)
def test_records_are_projected_by_feature_name(records):
    pca = WeightedPCA.from_snapshot(MESSAGE)
    assert_allclose(pca.transform(records), SCORES)
    assert_allclose([pca.t2(records), pca.q(records)], [[2.2**2 / 4 + 9], [0.16]])


def test_absent_and_null_values_stand_at_the_mean_or_at_zero():
    record = {"age": 50, "user": {"income": None}}
    assert_allclose(WeightedPCA.from_snapshot(MESSAGE).transform(record), [[0.6, 0]])
    assert_allclose(WeightedPCA.from_snapshot(MESSAGE, missing="zero").transform(record), [[-1, 0]])


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (pd.DataFrame({"age": [1], "embedding.0": [1]}), "user.income"),
        ({"Age": 1}, "none of the snapshot's features"),
        ({"age": "old"}, "a number for none"),
        ({"age": 50, "usr": {"income": 200}, "embeding": [3]}, "lacks 'user.income'.*such as 'usr.income'"),
        ({"before": {"age": 50}, "after": None, "op": "d"}, "delete"),
        ({"features": [1, 2]}, "2 values"),
        ([[1, 2]], "2 features"),
    ],
)
def test_records_that_do_not_fit_are_refused(records, cause):
    with pytest.raises(ValueError, match=cause):
        WeightedPCA.from_snapshot(MESSAGE).transform(records)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"schema_version": 1, "features": [], "importance": []}, "not a PCA message"),
        (MESSAGE | {"schema_version": 2}, "schema_version is 2"),
        (MESSAGE | {"mean": [1]}, "cannot be read"),
        ("[1]", "cannot be read"),
    ],
)
def test_other_messages_are_refused(message, cause):
    with pytest.raises(ValueError, match=cause):
        WeightedPCA.from_snapshot(message)


def test_a_snapshot_cannot_learn_further_but_can_be_fitted_afresh():
    pca, X = WeightedPCA.from_snapshot(MESSAGE), np.eye(3)
    for learn in (lambda: pca.partial_fit(X), lambda: WeightedPCA().merge(pca), pca.get_covariance):
        with pytest.raises(ValueError, match="snapshot"):
            learn()
    assert pca.fit(X).n_samples_seen_ == 3


@pytest.mark.parametrize(
    "copy", [lambda pca: WeightedPCA.from_bytes(pca.to_bytes()), lambda pca: pickle.loads(pickle.dumps(pca))]
)
def test_a_copy_reads_records_alike(copy):
    pca = copy(WeightedPCA.from_snapshot(MESSAGE | {"q_limit": 2.5}, missing="zero"))
    assert_allclose(pca.transform({"age": 50}), [[-1, 0]])
    assert pca.q_limit_ == 2.5
