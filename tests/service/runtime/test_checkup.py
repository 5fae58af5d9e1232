"""`eigenstream check` tells what a start would find, and changes nothing."""

import json

import numpy as np

from eigenstream_service.cli import main
from tests.support.streams import catch_up, sample, spread


def check(broker, topic, capsys, *flags):
    status = main(["check", "--bootstrap-server", broker.bootstrap, "--topic", topic, *flags])
    printed = capsys.readouterr()
    return status, " ".join(printed.out.split()), printed.err


def test_it_shows_how_the_first_records_would_be_read_and_creates_nothing(broker, capsys, caplog):
    rng, topic = np.random.default_rng(0), broker.create_topic(3)
    records = [
        {"a": rng.normal(), "b\x1b[2J": rng.normal() if n % 4 else None, "n": n, "order_id": 1, "city": "Oslo"}
        for n in range(3000)
    ]
    records[500]["a"] = 1e9
    spread(broker, topic, ["{", *map(json.dumps, records)], 2)

    status, shown, _ = check(broker, topic, capsys)

    assert status == 0
    assert not caplog.records
    for fact in (
        "3,001 offsets in 3 partitions",
        f"{topic}.state: will be created",
        "1,999 records of 2 features",
        r"measurement a, b\x1b[2J",
        r"Missing b\x1b[2J in 25.0%",
        "Spikes 1 in a",
        "n: a counter",
        "order_id: named like an identifier",
        "city: text",
        "Slow path: ",
        "1 not_json, first at offset 0 of partition 0",
    ):
        assert fact in shown
    assert [name for name in broker.topics() if name.startswith(topic)] == [topic]


def test_a_wrong_format_is_status_2_with_the_fix(broker, capsys):
    topic = broker.create_topic()
    assert "no records to try" in check(broker, topic, capsys)[1]
    broker.send(topic, [row.tobytes() for row in np.random.default_rng(0).normal(size=(20, 8)).astype("<f4")])
    status, _, message = check(broker, topic, capsys)
    assert (status, "--format f32 --n-features 8" in message) == (2, True)
    assert check(broker, topic, capsys, "--format=f32", "--n-features=8")[0] == 0


def test_stored_state_is_tested_against_the_settings_and_left_alone(broker, capsys):
    topic = broker.create_topic()
    broker.send(topic, sample(30))
    catch_up(broker, topic)
    broker.send(topic, sample(5))
    before = broker.end_offsets(f"{topic}.state")

    assert "generation 0, which fits these settings; 5 offsets are still to be read" in check(broker, topic, capsys)[1]
    status, _, message = check(broker, topic, capsys, "--half-life=1h")
    assert (status, "--half-life was unset" in message) == (2, True)
    assert broker.end_offsets(f"{topic}.state") == before
    broker.delete_topic(f"{topic}.state")
    assert "the state behind them is gone" in check(broker, topic, capsys)[2]
