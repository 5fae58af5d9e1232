"""The image's warm-up must reach every kernel that the service uses, or each start would compile it."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from tests.service.decode.formats.generate_protobuf import class_of, described, file_of
from tests.service.decode.generate_avro import encode, record_of
from tests.service.decode.mock_registry import MockRegistry

ROOT = Path(__file__).parents[2]
# In a process of its own, where no other test has used a kernel.
SCRIPT = """
import gc, json, runpy, sys
from numba.core.dispatcher import Dispatcher
from eigenstream_service.cli import main

def used():
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    return {f"{kernel.__name__}{signature}" for kernel in kernels for signature in kernel.signatures}

runpy.run_module("eigenstream_service.warmup", run_name="__main__")
warmed = used()
statuses = [main(arguments) for arguments in json.loads(sys.argv[1])]
print(json.dumps({"statuses": statuses, "warmed": len(warmed), "missed": sorted(used() - warmed)}))
"""


@pytest.fixture
def registry():
    with MockRegistry() as running:
        yield running


def test_after_the_warm_up_the_service_needs_no_further_kernel(broker, registry, tmp_path):
    rows = np.random.default_rng(1).normal(size=(600, 40))
    schema = record_of("Row", x={"type": "array", "items": "double"})
    frame = registry.register(schema)
    rows[::9, 3] = -999
    fleet = [{"device": f"d{n % 4}", "kind": "xy"[n % 2], "x": row} for n, row in enumerate(rows.tolist())]
    file = file_of(Row="repeated double x")
    descriptor = described(tmp_path, file)["proto_descriptor"]
    streams = {
        f"--format=protobuf --proto-descriptor={descriptor}": [
            class_of("Row", file)(x=x).SerializeToString() for x in rows.tolist()
        ],
        "--format=msgpack --by=device --categorical=kind --target=x.0": list(map(msgspec.msgpack.encode, fleet)),
        f"--format=avro --schema-registry-url={registry.url}": [
            frame + encode(schema, {"x": x}) for x in rows.tolist()
        ],
        "--format=json": [json.dumps({"id": "a", "x": row}) for row in rows.tolist()] + ["not json"],
        "--missing=zero": [json.dumps({"payload": json.dumps({"x": row})}) for row in rows.tolist()],
        "--half-life=1h": [json.dumps(row) for row in rows.tolist()],
        "--format=f32 --n-features=40 --sketch-size=8": [row.astype("<f4").tobytes() for row in rows],
        "--format=f64 --n-features=200": [np.tile(row, 5).tobytes() for row in rows],
    }
    runs = []
    for flags, values in streams.items():
        topic = broker.create_topic(partitions=2)
        broker.send(topic, values[:300], 0)
        broker.send(topic, values[300:], 1)
        command = f"run --bootstrap-server={broker.bootstrap} --topic={topic} --http-address=127.0.0.1:0"
        runs.append(f"{command} --until-caught-up {flags}".split())
    outcome = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, json.dumps(runs)], cwd=ROOT))
    assert outcome["warmed"] > 0
    assert (outcome["statuses"], outcome["missed"]) == ([0] * len(streams), [])
