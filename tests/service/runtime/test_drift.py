"""Drift episodes and series' results on their topics, in the metrics and in the exit status."""

import json
import threading

import numpy as np
import pytest

from eigenstream_service.cli import main
from eigenstream_service.runtime import serve
from eigenstream_service.runtime.channels import RETRY_SECONDS
from tests.support.broker import Broker
from tests.support.replica import by_hand
from tests.support.secured_cluster import PASSWORD, USER
from tests.support.service import eigenstream
from tests.support.sketches import SKETCH, assert_within_bound, reordered, wide_rows
from tests.support.streams import (
    assert_same_numbers,
    catch_up,
    keyed,
    latest,
    objects,
    planted,
    results,
    settings_for,
    spread,
)


def with_fault(n, start, stop, width=8):
    rows = planted(n, width, groups=1, size=3)[0]
    rows[start:stop, 5] += 8 * rows[:, 5].std()
    return rows


def run(broker, topic, *flags):
    common = ["--bootstrap-server", broker.bootstrap, "--topic", topic, "--http-address", "127.0.0.1:0"]
    return eigenstream("run", *common, "--until-caught-up", *flags)


def test_nightly_runs_equal_one_run_and_fail_only_on_the_nights_of_an_episode(broker):
    topic, values = broker.create_topic(2), objects(with_fault(6000, 2600, 3400))
    failed = []
    for night in (values[:2000], values[2000:3000], values[3000:5000], values[5000:]):
        spread(broker, topic, night, 2)
        failed.append(serve(settings_for(broker, topic, until_caught_up=True, fail_on_drift=True), threading.Event()))
    once = catch_up(broker, topic, output_prefix=f"{topic}-once")

    assert failed == [False, True, True, False]
    opened, ended = results(broker, f"{topic}.drift")[0], results(broker, f"{topic}.drift")[-1]
    assert (opened["outcome"], ended["outcome"], opened["id"]) == ("open", "recovered", ended["id"])
    assert ended["features"][0] == "x5"
    assert_same_numbers(keyed(broker, f"{topic}.drift"), keyed(broker, f"{topic}-once.drift"))
    assert_same_numbers(results(broker, f"{topic}.pca")[-1], once[1])


def test_a_reference_file_finds_a_topic_that_was_off_from_its_first_record(broker, tmp_path):
    rows, topic = with_fault(2600, 2000, 2600), broker.create_topic(2)
    (tmp_path / "training.jsonl").write_text("\n".join(objects(rows[:2000])))
    spread(broker, topic, objects(rows[2000:]), 2)

    done = run(broker, topic, "--fail-on-drift", "--reference", tmp_path / "training.jsonl")

    [episode] = keyed(broker, f"{topic}.drift").values()
    assert (done.returncode, episode["outcome"], episode["features"][0]) == (3, "open", "x5")
    assert '"Drift alarm."' in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--fail-on-drift"], "add --until-caught-up"), (["--reference", "none.csv"], "none.csv")]
)
def test_flags_that_cannot_work_are_status_2_and_create_nothing(broker, flags, cause):
    topic = broker.create_topic()
    done = eigenstream("run", "--bootstrap-server", broker.bootstrap, "--topic", topic, *flags)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert [name for name in broker.topics() if name.startswith(topic)] == [topic]


def test_a_sketch_with_reordered_columns_names_the_same_feature_across_a_restart(broker):
    rows, topic = wide_rows(2400), broker.create_topic(2)
    rows[2000:, 5] += 30
    for night in np.split(rows, [1700]):
        for partition in (0, 1):
            broker.send(topic, reordered(night[partition::2], partition), partition)
        _, snapshot = catch_up(broker, topic, **SKETCH)

    [episode] = keyed(broker, f"{topic}.drift").values()
    assert episode["features"][0] == snapshot["drift"]["features"][0] == "x5"
    assert episode["offsets"].keys() == {"0", "1"}
    assert_within_bound(snapshot, rows)


def pumps(n, faulty_from):
    rows = with_fault(n, 0, 0)
    rows[faulty_from + 1 :: 3, 5] += 8 * rows[:, 5].std()
    return [json.dumps(json.loads(text) | {"pump": f"p{index % 3}"}) for index, text in enumerate(objects(rows))]


def test_the_metrics_name_the_series_and_the_features(broker):
    topic = broker.create_topic()
    broker.send(topic, pumps(3300, faulty_from=3000))
    with by_hand(broker, topic, by=["pump"], target="x0") as handle:
        handle.until(lambda: handle.samples("drift_alarm") == {(): 1}, seconds_a_turn=10)
        handle.until(lambda: handle.samples("result_records") == {(): 3300}, seconds_a_turn=10)

        [(series, features, kind, outcome)] = handle.samples("drift_episode_score")
        assert (series, features.split(",")[0], kind, outcome) == ("p1", "x5", "level", "open")
        counts = ("series", "series_drifting", "drift_open_episodes", "drift_episodes_total", "messages_total")
        assert [handle.samples(name)[()] for name in counts] == [3, 1, 1, 1, 3300]
        assert len(handle.samples("target_importance")) == 7
        assert handle.samples("slow_path_messages_total")[()] < 330


def test_series_have_a_topic_only_once_there_are_some_and_a_reset_deletes_their_results(broker):
    topic = broker.create_topic()
    broker.send(topic, pumps(90, faulty_from=90))
    catch_up(broker, topic, drift="off", output_prefix=f"{topic}-plain")
    assert not {f"{topic}-plain.keys", f"{topic}-plain.drift"} & broker.topics().keys()

    catch_up(broker, topic, by=["pump"])
    assert {key: each["records"] for key, each in keyed(broker, f"{topic}.keys").items()} == dict.fromkeys(
        ["p0", "p1", "p2"], 30
    )
    assert broker.config(f"{topic}.keys")["cleanup.policy"] == "compact"

    assert main(["reset", "--bootstrap-server", broker.bootstrap, "--topic", topic, "--to", "earliest", "--yes"]) == 0
    catch_up(broker, topic)
    assert keyed(broker, f"{topic}.keys") == {}


def test_a_collectors_series_get_their_topic_without_a_flag(broker):
    topic, rows = broker.create_topic(), planted(80, 3, groups=1, size=2)[0].tolist()
    telegraf = (
        {"name": "mem", "tags": {"host": "ab"[n % 2]}, "fields": dict(zip("xyz", row, strict=True))}
        | {"timestamp": 1_700_000_000 + n // 2 * 10}
        for n, row in enumerate(rows)
    )
    broker.send(topic, map(json.dumps, telegraf))
    catch_up(broker, topic)
    assert [each["records"] for each in keyed(broker, f"{topic}.keys").values()] == [40, 40]


def test_without_the_acls_of_the_new_topics_it_says_what_to_grant_and_then_makes_up_for_them(secured, caplog, capsys):
    topic = secured.with_least_acls()
    secured.send(topic, pumps(3300, faulty_from=3000))
    login = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", f"sasl.username={USER}"]
    login += [f"sasl.password={PASSWORD}"]
    address = secured.address("SASL_PLAINTEXT")

    assert main(["check", "--bootstrap-server", address, "--topic", topic, *(f"-X{each}" for each in login)]) == 0
    assert f"Going without {topic}.drift" in capsys.readouterr().out
    with by_hand(Broker(address), topic, by=["pump"], client_option=login) as handle:
        handle.until(lambda: latest(secured, f"{topic}.pca", 3300), seconds_a_turn=10)
        assert handle.samples("output_blocked") == {(f"{topic}.drift",): 1, (f"{topic}.keys",): 1}
        assert handle.samples("series_drifting") == {(): 1}
        advice = [record.message for record in caplog.records if "Going without" in record.message]
        assert len(advice) == 2
        assert all("grant Read and Write" in each for each in advice)

        for name in ("drift", "keys"):
            secured.allow("topic", f"{topic}.{name}", "read", "write", "create")
        handle.until(lambda: len(keyed(secured, f"{topic}.keys")) == 3, seconds_a_turn=RETRY_SECONDS)
        handle.until(lambda: keyed(secured, f"{topic}.drift"), seconds_a_turn=RETRY_SECONDS)
        assert handle.samples("drift_episodes_total") == {(): 1}

        secured.withdraw("topic", f"{topic}.keys", "write")
        secured.send(topic, pumps(30, faulty_from=0))
        handle.until(lambda: handle.samples("output_blocked")[f"{topic}.keys",], seconds_a_turn=1)
        handle.until(lambda: latest(secured, f"{topic}.pca", 3330), seconds_a_turn=10)
