import json
import time

import numpy as np
import pytest

from eigenstream_service.files.encoding import encode_rows
from tests.support.broker import unique_name
from tests.support.files import csv_text, pieces_of, sample, saved
from tests.support.service import eigenstream


def produce(broker, path, topic, *flags):
    return eigenstream("produce", path, "--bootstrap-server", broker.bootstrap, "--topic", topic, *flags)


def test_a_row_becomes_an_object_with_its_text_and_an_exact_id(tmp_path):
    [table], reading = pieces_of(saved(tmp_path, ";id;city;x;y\n0;9007199254740993;Oslo;1,5;NA\n"))
    [value] = encode_rows(table, reading)
    assert json.loads(value) == {"id": 9007199254740993, "city": "Oslo", "x": 1.5, "y": None}


def test_produce_then_run_gives_what_analyze_gives(broker, tmp_path):
    lines = ["id;clock;ticket;temp;price;count"]
    for index, row in enumerate(sample(3000).tolist()):
        cells = [str(value).replace(".", ",") for value in row]
        cells[index % 3] = {7: "NA", 11: "inf"}.get(index % 97, cells[index % 3])
        ticket = f"PC {index}" if index % 2 else index
        lines.append(";".join(map(str, [index, 1_700_000_000 + index, ticket, *cells])))
    path = saved(tmp_path, "\n".join(lines))
    topic = broker.create_topic(configs={"retention.ms": -1})
    clock, ageing = ("--time-field", "clock"), ("--half-life", "20m")

    assert produce(broker, path, topic, *clock).stdout == f"Sent 3,000 records to {topic}.\n"
    connection = ("--bootstrap-server", broker.bootstrap, "--topic", topic, "--http-address", "127.0.0.1:0")
    eigenstream("run", *connection, *ageing, "--until-caught-up", check=True)
    expected = json.loads(eigenstream("analyze", path, *clock, *ageing, "--json", check=True).stdout)

    numbers = {"importance": ["importance", "missing_ratio"], "pca": ["mean", "scale", "explained_variance"]}
    for kind, fields in numbers.items():
        published = json.loads(broker.read(f"{topic}.{kind}")[-1].value)
        for field in ("features", "records", "offsets", "dead_letters"):
            assert published[field] == expected[kind][field]
        for field in ("effective_records", *fields):
            np.testing.assert_allclose(published[field], expected[kind][field], rtol=1e-9)
    assert (expected["pca"]["records"], expected["pca"]["features"]) == (3000, ["temp", "price", "count"])


def test_json_lines_go_unchanged_and_no_faster_than_the_rate_to_a_topic_made_for_them(broker, tmp_path):
    values, topic = [b'{"a":  %d}' % index for index in range(41)], unique_name()
    begun = time.time()
    assert produce(broker, saved(tmp_path, b"\n".join(values), "x.jsonl"), topic, "--rate", 40).returncode == 0
    records = broker.read(topic)
    assert [record.value for record in records] == values
    assert records[-1].timestamp / 1000 >= begun + 1


def test_a_fault_far_into_the_file_says_how_many_records_were_delivered(broker, tmp_path):
    topic = broker.create_topic()
    outcome = produce(broker, saved(tmp_path, csv_text(sample(130_000)) + "oops,1,2\n"), topic)
    assert outcome.returncode == 2
    assert "line 130002" in outcome.stderr
    assert f"Stopped after {broker.end_offsets(topic)[0]:,} records, all confirmed" in outcome.stderr


def test_a_record_that_the_broker_refuses_is_an_error(broker, tmp_path):
    topic = broker.create_topic(configs={"max.message.bytes": 500})
    text = json.dumps({"a": np.random.default_rng(0).random(500).tolist()})
    outcome = produce(broker, saved(tmp_path, text, "x.jsonl"), topic)
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert "only the first 0 are confirmed" in outcome.stderr


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_every_row_arrives_once_with_its_time_in_batches_that_the_topic_takes(broker, tmp_path, compression):
    topic = broker.create_topic(3, configs={"max.message.bytes": 5000, "retention.ms": -1})
    stamps = 1_700_000_000_000 + np.random.default_rng(0).integers(0, 10**9, 3000)
    path = saved(tmp_path, "clock,n\n" + "".join(f"{stamp},{n}\n" for n, stamp in enumerate(stamps)))
    outcome = produce(broker, path, topic, "--time-field", "clock", "-X", f"compression.type={compression}")
    assert outcome.returncode == 0, outcome.stderr
    arrived = sorted((json.loads(record.value)["n"], record.timestamp) for record in broker.read(topic))
    assert arrived == list(enumerate(stamps.tolist()))
    assert all(broker.end_offsets(topic).values())
