import numpy as np
import pytest

from eigenstream_service.analyses import keys
from eigenstream_service.analyses.keys import KeysAnalysis
from tests.support.collectors import START, engines, flat
from tests.support.pipeline import analyse, feed, merged
from tests.support.series import by_name, partition_of, results, run, run_interrupted

BY = {"by": ("device",), "time_field": "ts"}
DAY = 86_400


def offset_fleet(n=2000, devices=50):
    """`a` and `b` share only their devices' offsets. `c` and `d` move together within each."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    X[:, :2] += 20 * rng.normal(size=(devices, 1))[np.arange(n) % devices]
    X[:, 2:4] += rng.normal(size=(n, 1))
    X[:, 4] += 20 * rng.normal(size=devices)[np.arange(n) % devices]
    return [{"device": f"d{i % devices}", **dict(zip("abcde", row, strict=True))} for i, row in enumerate(X.tolist())]


def noise(key, time, rng=np.random.default_rng(0)):  # noqa: B008
    return {"device": key, "ts": time, "x": rng.normal(), "y": rng.normal()}


def test_importance_is_what_moves_together_within_a_series_and_the_pca_is_still_the_whole_streams():
    records = offset_fleet()
    (pooled, pooled_pca), (within, pca) = analyse(records), analyse(records, by=("device",))
    assert by_name(pooled)["a"] > by_name(pooled)["c"]
    assert by_name(within)["c"] + by_name(within)["d"] > 0.9
    assert pca["components"] == pooled_pca["components"]


def test_without_by_the_field_that_explains_most_of_the_variance_is_named():
    records = offset_fleet()
    assert any(warning.endswith("--by device.") for warning in run(records)["warnings"])
    assert not any("--by" in warning for warning in run(records, by=("device",))["warnings"])
    shuffled = [record | {"device": f"d{i % 7}"} for i, record in enumerate(records)]
    assert not any("--by" in warning for warning in run(shuffled)["warnings"])


def test_the_kafka_key_and_a_numeric_id_are_named_too():
    records = offset_fleet()
    senders = [record.pop("device") for record in records]
    assert any("--by @key" in warning for warning in results(partition_of(records, keys=senders))["warnings"])
    numbered = [record | {"unit_id": int(sender[1:])} for record, sender in zip(records, senders, strict=True)]
    assert any("--by unit_id" in warning for warning in run(numbered)["warnings"])
    assert set(results(partition_of(records, keys=senders, by=("@key",)), by=("@key",))["keys"]) == set(senders)


def test_each_series_equals_a_run_on_its_records_alone_also_across_partitions():
    records = flat(engines(900))
    for record in records[::7]:
        record["T30"] = None
    halves = records[:400], records[400:]
    found = run(*halves, **BY)["keys"]
    for key in ("e0", "e1", "e2"):
        alone = run(*([each for each in half if each["device"] == key] for half in halves), time_field="ts")
        assert found[key]["records"] == 300
        for vector in ("importance", "mean"):
            assert by_name(found[key], vector) == pytest.approx(by_name(alone, vector), abs=1e-9)
    assert found["e0"]["last_seen"] == "2026-12-23T05:16:30Z"


def test_models_with_different_features_each_get_their_own_ranking():
    rng = np.random.default_rng(0)
    records = []
    for i in range(600):
        shared, names = rng.normal(), ("abc", "cxyz")[i % 2]
        values = rng.normal(size=len(names)) + 2 * shared * (np.arange(len(names)) >= len(names) - 2)
        records.append({"model": i % 2, **dict(zip(names, values.tolist(), strict=True))})
    found = run(records, by=("model",))["keys"]
    for key in "01":
        alone = run([{name: x for name, x in each.items() if name != "model"} for each in records[int(key) :: 2]])
        assert by_name(found[key]) == pytest.approx(by_name(alone), abs=1e-9)


def test_several_fields_make_one_key():
    records = [{"site": "ab"[i % 2], "line": i % 3, "x": float(i % 5)} for i in range(12)] + [{"site": "a", "x": 1.0}]
    assert set(run(records, by=("site", "line"))["keys"]) == {f"{s}/{n}" for s in "ab" for n in "012"} | {"a/(none)"}


def counted(n=600):
    """Two devices. Bytes follow the load, and their counter wraps in one device and is reset in the other."""
    rng, totals, records, rates = np.random.default_rng(0), [2.0**32 - 3e5, 5e9], [], [[], []]
    for i in range(n):
        device, load = i % 2, rng.normal()
        rates[device].append(rate := round(200 + 30 * load + 5 * rng.normal()))
        totals[device] += 10 * rate
        totals = [totals[0] % 2**32, 7.0 if i == 401 else totals[1]]
        record = {"device": device, "ts": START + 10 * (i // 2), "seq": i // 2, "sent_at": 1000.0 * START + 5000 * i}
        records.append(record | {"octets": totals[device], "load": load, "other": rng.normal()})
    return records, rates


def test_counters_become_rates_through_wraps_and_resets_and_clocks_are_left_out():
    records, rates = counted()
    result = run(records, **BY)
    assert result["features"] == ["octets", "load", "other"]
    assert {"seq", "sent_at"} <= result["ignored"].keys()
    assert by_name(result)["octets"] > 0.45
    assert by_name(result["keys"]["0"], "mean")["octets"] == pytest.approx(np.mean(rates[0][1:]))
    assert by_name(result["keys"]["1"], "mean")["octets"] == pytest.approx(np.mean(np.delete(rates[1], [0, 200])))
    assert by_name(run(records, keep=("octets",), **BY), "mean")["octets"] > 1e9


def test_time_spent_is_a_counter_and_time_itself_is_not():
    spent = np.random.default_rng(0).integers(1, 100, size=200)
    records = [
        {"device": 0, "ts": i, "io_time": int(total), "run_time": 5 * i} for i, total in enumerate(spent.cumsum())
    ]
    assert by_name(run(records, **BY), "mean") == {"io_time": pytest.approx(spent[1:].mean())}


def test_without_times_a_rate_is_per_record():
    records, rates = counted()
    assert by_name(run(records, by=("device",))["keys"]["0"], "mean")["octets"] == pytest.approx(
        10 * np.mean(rates[0][1:])
    )


def test_gauges_that_climb_cycle_or_saw_stay_as_they_are():
    rng = np.random.default_rng(0)
    records = [
        {
            "device": i % 2,
            "ts": i,
            "co2": 400 + i,
            "wave": 5 + np.sin(i / 200),
            "saw": i % 60,
            "noisy": i + 9 * rng.normal(),
        }
        for i in range(1400)
    ]
    expected = {name: np.mean([record[name] for record in records[::2]]) for name in ("wave", "saw", "noisy")}
    found = by_name(run(records, **BY)["keys"]["0"], "mean")
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_keys_past_the_limit_are_pooled_and_no_record_is_lost():
    result = run([noise(f"d{i % 8}", START + i) for i in range(400)], max_series=5, **BY)
    assert {key: each["records"] for key, each in result["keys"].items()} == {f"d{i}": 50 for i in range(5)} | {
        "(other)": 150
    }
    assert result["records"] == 400
    assert any(warning.startswith("150 records had keys past the limit of 5") for warning in result["warnings"])


def test_an_idle_series_expires_by_record_time_and_its_key_is_deleted():
    partition = partition_of([noise("ab"[i % 2], START + i) for i in range(100)], drift="off", **BY)
    analysis = KeysAnalysis(merged(partition, **BY).settings)
    assert set(analysis.messages(merged(partition, **BY))) == {"a", "b"}
    assert analysis.messages(merged(partition, **BY)) == {}
    feed(partition, [noise("a", START + 100 * DAY * (i == 9) + 100 + i) for i in range(600)])
    assert set(analysis.messages(merged(partition, **BY))) == {"a"}
    feed(partition, [noise("c", START + 8 * DAY + i) for i in range(600)] + [noise("d", START + 9 * DAY)])
    changes = analysis.messages(merged(partition, **BY))
    assert {key: each and each.records for key, each in changes.items()} == {"b": None, "c": 600, "d": 1}
    assert results(partition, **BY)["records"] == 1301


def test_a_series_that_reports_monthly_does_not_expire():
    result = run([noise(f"d{i % 300}", START + 30 * DAY * (i // 300)) for i in range(1500)], **BY)
    assert {each["records"] for each in result["keys"].values()} == {5}


def test_a_slow_publication_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(keys, "_BUSY_SECONDS", 0)
    monkeypatch.setattr(keys, "_IDLE_SECONDS", 0)
    stream = merged(partition_of([noise(f"d{i % 40}", START + i) for i in range(80)], **BY), **BY)
    analysis, published = KeysAnalysis(stream.settings), {}
    for behind in (True, True, False):
        published |= analysis.messages(stream)
        assert analysis.behind == behind
    assert len(published) == 40
    successor = KeysAnalysis(stream.settings)
    successor.resume(published)
    assert successor.messages(stream) == {}


def test_cuts_views_and_checkpoints_change_nothing():
    records = counted(1500)[0]
    for i, record in enumerate(records):
        record["ts"] += DAY * (i // 100)
        record["device"] = f"{record['device']}-{i // 400}-{i % 3}"
        if i > 700:
            record["late_total"] = float(i * i)
    options = BY | {"max_series": 8, "series_expiry": "1d", "block_size": 64}
    whole = run(records, **options)
    assert "0-0-0" not in whole["keys"]
    assert run_interrupted(records, cuts=20, **options) == whole
