"""On generated and damaged records, a kernel's text holds the document that the format's own library reads."""

import random
from datetime import UTC, datetime, timedelta

import msgspec
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from tests.service.decode import generate_avro
from tests.service.decode.formats.generate_protobuf import any_file, class_of, described, filled
from tests.service.decode.formats.rewriting import count_rewritten, documents, encoding_of


def damaged(rng, value):
    at = rng.randint(0, len(value))
    return value[:at] + rng.choice([b"", rng.randbytes(1), value[-at:]]) + value[at + rng.randint(0, 2) :]


def any_msgpack(rng, depth=0):
    if depth < 3 and rng.random() < 0.7 - depth / 4:
        items = [any_msgpack(rng, depth + 1) for _ in range(rng.choice([0, 2, 5, 17]))]
        return rng.choice([items, {rng.choice([f"k{i}", f"é{i}" * 20, i - 3]): x for i, x in enumerate(items)}])
    moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(rng.randint(-30_000, 900), 0, rng.choice([0, 123_456]))
    numbers = [rng.getrandbits(rng.randint(0, 64)), -rng.getrandbits(rng.randint(0, 63)), rng.random(), float("nan")]
    others = [None, True, False, 'a"\\', "x" * 300, rng.randbytes(40), moment, msgspec.msgpack.Ext(5, b"1234")]
    return rng.choice(numbers + others)


def test_avro():
    rewritten = 0
    for seed in range(60):
        messages, registry, _ = generate_avro.stream(random.Random(seed), 40)
        rewritten += count_rewritten(encoding_of(registry, format="avro"), messages)
    assert rewritten > 0.9 * 60 * 40


def test_protobuf(tmp_path):
    whole = harmed = 0
    for seed in range(60):
        rng = random.Random(seed)
        file = any_file(rng)
        kind, encoding = class_of("Row", file), encoding_of(**described(tmp_path, file))
        messages = [filled(rng, kind()).SerializeToString() for _ in range(15)]
        whole += count_rewritten(encoding, messages)
        harmed += count_rewritten(encoding, [damaged(rng, message) for message in messages * 3])
    assert whole > 0.9 * 60 * 15  # a Value of no kind, which is not valid, is left to the general reader
    assert harmed > 100


def test_otlp():
    rng = random.Random(0)
    exports = [MetricsData() for _ in range(60)]
    for export in exports:
        metric = export.resource_metrics.add().scope_metrics.add().metrics.add()
        filled(rng, metric, -1).name = "load"
    messages = [export.SerializeToString() for export in exports]
    assert len(documents(messages, format="otlp")) == 60


def test_messagepack():
    rng = random.Random(0)
    messages = [msgspec.msgpack.encode(any_msgpack(rng)) for _ in range(400)]
    assert len(documents(messages, format="msgpack")) == 400
    assert count_rewritten(encoding_of(format="msgpack"), [damaged(rng, message) for message in messages * 4]) > 100


def test_a_batch_with_more_text_than_one_piece_is_rewritten_whole():
    messages = [msgspec.msgpack.encode({"n": n, "text": "x" * 300_000}) for n in range(9)]
    assert [document["n"] for document in documents(messages, format="msgpack")] == list(range(9))
