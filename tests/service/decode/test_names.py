"""Which names get a column: stray ones, those that come and go, many kinds of record, and sparse records."""

import random

import numpy as np
import pytest

from eigenstream.fields import reasons
from eigenstream_service.decode import Decoder
from eigenstream_service.decode.schema.probation import WATCH_PERIOD
from eigenstream_service.settings.fields import MAX_FEATURES
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.harness import Stream, assert_paths_agree, read

USUAL = {"a": 1.5, "b": 2.5}


@pytest.mark.parametrize("place", [0, 1, 5, 50])
@pytest.mark.parametrize("stray", [{f"k{n}": n for n in range(30_000)}, {"debug": [0.5] * 1200}], ids=["keys", "array"])
def test_a_stray_wide_record_counts_and_leaves_no_columns(place, stray):
    records = [USUAL] * 100
    records[place] = USUAL | stray
    stream = read(records)
    assert (stream.features, stream.accepted) == (["a", "b"], 100)
    assert reasons.NEW in stream.ignored.values()
    assert len(stream.decoder.to_bytes()) < 10_000
    assert stream.decoder.general_reads < 25


def test_a_wide_record_that_comes_now_and_then_gets_no_columns_but_a_new_embedding_does():
    dump = USUAL | {"debug": [0.5] * 1200}
    stream = read(([USUAL] * 200 + [dump]) * 12 + [USUAL | {"v": [0.5] * 768}] * 20)
    assert stream.features == ["a", "b", *(f"v.{n}" for n in range(768))]


@pytest.mark.parametrize("nest", [lambda pods: {"cpu": pods}, lambda pods: pods], ids=["nested", "flat"])
def test_names_that_come_and_go_stop_getting_columns_and_every_record_counts(nest):
    rng = random.Random(0)
    stream = read([nest({f"pod-{n // 5 + k}": 50 * rng.random() for k in range(4)}) for n in range(8000)])
    assert (stream.accepted, stream.reasons) == (8000, {})
    assert len(stream.features) < 1000
    known = len(stream.features)
    stream.feed([nest({f"new-{n // 5 + k}": 50 * rng.random() for k in range(4)}) for n in range(1000)])
    assert len(stream.features) == known


@pytest.mark.parametrize("wait", [0, 50])
@pytest.mark.parametrize("shuffle", [False, True])
def test_200_kinds_of_record_are_all_read_and_a_gap_in_them_is_no_zero(wait, shuffle):
    rng = random.Random(0)
    kinds = [rng.randrange(200) if shuffle else n % 200 for n in range(3000)]
    stream = read([USUAL] * wait + [{f"k{kind}_{n}": rng.random() for n in range(4)} for kind in kinds])
    assert len([name for name in stream.features if name.startswith("k")]) == 800
    assert stream.accepted == 3000 + wait
    assert np.isfinite(stream.values[-1]).sum() == 4
    if not wait and not shuffle:
        assert np.isfinite(stream.values).sum() == 4 * 3000


def test_at_the_limit_new_names_are_ignored_and_the_record_counts():
    stream = read([{"v": [1] * MAX_FEATURES}] * 3, keep=["late"]).feed([{"v": [2], "late": 3}] * 12)
    assert (len(stream.features), stream.accepted) == (MAX_FEATURES, 15)
    assert stream.ignored["late"] == reasons.PAST_LIMIT


def documents(count, vocabulary=800):
    rng = np.random.default_rng(0)
    likelihood = 1 / np.arange(1, vocabulary + 1)
    words = ["time", "id", "u.s.", *(f"w{n}" for n in range(3, vocabulary))]
    draws = rng.choice(vocabulary, (count, 25), p=likelihood / likelihood.sum())
    return [
        {words[word]: int(n) for word, n in zip(*np.unique(each, return_counts=True), strict=True)} for each in draws
    ]


@pytest.mark.parametrize(("prefix", "wrap"), [("bow.", lambda bow: {"bow": bow}), ("", lambda bow: {"features": bow})])
def test_word_counts_are_sparse_and_none_is_lost(prefix, wrap):
    bags = [*documents(1200), {}]
    stream = assert_paths_agree([wrap(bag) for bag in bags])
    words = [name.removeprefix(prefix) for name in stream.features]
    assert set(words) == set().union(*bags) > {"time", "id", "u.s."}
    assert all(part.sparse.all() and not np.isnan(part.values).any() for part in stream.parts)
    assert np.nan_to_num(stream.values).tolist() == [[bag.get(word, 0) for word in words] for bag in bags]


def test_a_dense_field_beside_word_counts_is_missing_where_it_is_absent():
    stream = read([{"bow": bag} | ({"length": 2.5} if n % 10 else {}) for n, bag in enumerate(documents(100))])
    column = stream.features.index("length")
    assert np.flatnonzero(~stream.parts[-1].sparse).tolist() == [column]
    assert np.isnan(stream.values[:, column]).sum() == 10


def test_sensors_that_report_only_now_and_then_are_not_sparse():
    rng = random.Random(0)
    stream = read([{f"s{n}": rng.gauss(50, 5) for n in rng.sample(range(100), 5)} for _ in range(500)])
    assert (len(stream.features), stream.parts[-1].sparse) == (100, None)


@pytest.mark.parametrize(("prefix", "wrap"), [("f", lambda vector: vector), ("v.", lambda vector: {"v": vector})])
def test_indices_and_values_are_a_sparse_vector(prefix, wrap):
    rng = random.Random(0)
    entries = [{index: rng.gauss(0, 1) for index in rng.sample(range(40), rng.randint(1, 6))} for _ in range(500)]
    stream = assert_paths_agree(
        [wrap({"size": 40, "values": [*each.values()], "indices": [*each]}) for each in entries]
    )
    indices = [int(name.removeprefix(prefix)) for name in stream.features]
    assert np.nan_to_num(stream.values).tolist() == [[each.get(index, 0) for index in indices] for each in entries]
    assert stream.parts[-1].sparse.all()
    assert stream.decoder.general_reads < 100
    assert stream.feed([wrap({"indices": [1, 2], "values": [1]})]).reasons == {500: "wrong_width"}


def test_first_messages_are_held_as_their_bytes_alone():
    message = [{f"x{column}": 0.5 for column in range(20)}] * 500
    decoder = Decoder(InputSettings())
    stream = Stream(decoder).feed([message]).feed([message])
    assert (len(stream.values), stream.restarts) == (1000, 0)
    assert len(decoder.to_bytes()) < 1.01 * 2 * len(str(message))


def test_past_the_names_on_trust_a_new_one_gets_its_column_the_third_time():
    strays = [USUAL | {f"stray{n}": 1} for n in range(100)]
    stream = assert_paths_agree([USUAL] * 20 + strays + [USUAL | {"late": 7}] * 5)
    assert stream.features == ["a", "b", *(f"stray{n}" for n in range(32)), "late"]
    assert [row[-1] for row in stream.rows[-5:]] == [None, None, 7, 7, 7]


def test_fields_that_began_as_null_lose_no_value():
    names = [f"x{n}" for n in range(300)]
    stream = assert_paths_agree([USUAL | dict.fromkeys(names)] * 20 + [USUAL | dict.fromkeys(names, 7)])
    assert stream.rows[-1] == [1.5, 2.5] + [7] * 300


@pytest.mark.parametrize("largest", [1, 20])
def test_weights_of_words_are_sparse_too(largest):
    rng = random.Random(0)
    stream = read([{"bow": {word: largest * rng.random() for word in bag}} for bag in documents(200)])
    assert stream.parts[-1].sparse.all()


def test_a_map_by_id_stays_on_the_fast_path_until_one_of_its_keys_recurs():
    records = [USUAL | {"scores": {f"user-{n}": 3}} for n in range(WATCH_PERIOD - 100)]
    records[2000] = {"scores": {"user-x": 3}}
    records += [USUAL | {"scores": {f"guest-{n}": 3, "mean": 2}} for n in range(200)]
    stream = assert_paths_agree(records)
    assert (stream.features, stream.reasons) == (["a", "b", "scores.mean"], {})
    assert stream.rows[-1] == [1.5, 2.5, 2]
    assert stream.decoder.general_reads < 1200


def test_a_lasting_name_gets_its_column_among_thousands_that_come_and_go():
    def records(numbers, **more):
        return [USUAL | more | {f"pod-{n + k}.{m}": 50.5 for k in range(9) for m in "abcde"} for n in numbers]

    stream = read([USUAL] * 20 + records(range(1000))).feed(records(range(1000, 2200), late=1.5))
    assert stream.features[-1] == "late"
    assert len(stream.features) < 250
