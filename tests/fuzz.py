"""Coverage-guided fuzzing of the code that reads bytes, with the kernels' bounds checks on. CI does not run it.

    uv run --with atheris python -m tests.fuzz json|floats|avro|protobuf|msgpack|batches -max_total_time=300

The fuzzer's bytes choose a seeded stream and then edit its messages, so that they reach kernels that have learnt
a layout. Any crash, read out of bounds, or disagreement with the general decoder ends the run.
"""

import os
import random
import re
import struct
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import atheris
import msgspec

# A cache of its own, since Numba does not tell machine code with bounds checks from that without.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(Path(__file__).parent / "__pycache__" / "fuzz"))

# Numba cannot compile instrumented functions, so the guidance comes from the Python around the kernels.
GUIDING = re.compile(r"eigenstream\.fields\.|eigenstream_service\.(decode\.(?!kernels)|kafka\.batches\.(fetch|unpack))")

from eigenstream_service.kafka.batches import unpack  # noqa: E402
from tests.service.decode import generate, generate_avro  # noqa: E402
from tests.service.decode.formats import generate_protobuf, rewriting  # noqa: E402
from tests.service.decode.formats.test_rewriting import any_msgpack  # noqa: E402
from tests.service.decode.harness import as_record, assert_paths_agree  # noqa: E402
from tests.service.kafka.batches import fuzz as batches  # noqa: E402
from tests.support.record_batches import altered  # noqa: E402

LEARNT_FROM = 24
DESCRIPTORS = tempfile.TemporaryDirectory()
BINARY = ("avro", "protobuf", "msgpack")


def edited(value, source):
    value = bytearray(value or b"")
    for _ in range(source.ConsumeIntInRange(1, 3)):
        at = source.ConsumeIntInRange(0, len(value))
        value[at : at + source.ConsumeIntInRange(0, 8)] = source.ConsumeBytes(source.ConsumeIntInRange(0, 24))
    return bytes(value)


@cache
def stream(kind, seed):
    rng = random.Random(seed)
    if kind == "avro":
        messages, registry, flags = generate_avro.stream(rng, LEARNT_FROM)
        return messages, registry, flags | {"format": "avro"}
    if kind == "protobuf":
        file = generate_protobuf.any_file(rng)
        rows = (generate_protobuf.filled(rng, generate_protobuf.class_of("Row", file)()) for _ in range(LEARNT_FROM))
        flags = generate_protobuf.described(Path(DESCRIPTORS.name), file)
        return [row.SerializeToString() for row in rows], None, flags
    if kind == "msgpack":
        return [msgspec.msgpack.encode(any_msgpack(rng, 1)) for _ in range(LEARNT_FROM)], None, {"format": kind}
    if kind == "json":
        messages, flags = generate.stream(rng, LEARNT_FROM)
        return messages, None, flags
    code, name = rng.choice([("f", "f32"), ("d", "f64")])
    messages = [struct.pack(f"<6{code}", *(rng.random() for _ in range(6))) for _ in range(LEARNT_FROM)]
    flags = rng.choice([{}, {"weight_field": "f1"}, {"missing": "reject"}, {"missing_value": 0}])
    return messages, None, flags | {"format": name, "n_features": 3}


def decoders(kind, source):
    """A binary format is checked twice: its kernel's text against its documents, and then the rows."""
    messages, registry, flags = stream(kind, source.ConsumeIntInRange(0, 255))
    records = [as_record(message, 0) for message in messages]
    while source.remaining_bytes():
        record = source.PickValueInList(records)
        records.append(replace(record, value=edited(record.value, source)))
    if kind in BINARY:
        rewriting.count_rewritten(rewriting.encoding_of(registry, **flags), records)
    assert_paths_agree(records, registry, **flags)


def unpacker(_, source, shared=unpack.Unpacker()):  # noqa: B008
    batch = batches.some_batch(random.Random(source.ConsumeIntInRange(0, 255)), 0)
    changed = altered(batch, edited(batch[61:], source)) if source.ConsumeBool() else edited(batch, source)
    batches.outcome(shared, [batch] * source.PickValueInList([0, 70]) + [changed])


def guide_by(*modules):
    for module in modules:
        own = [each for each in vars(module).values() if getattr(each, "__module__", None) == module.__name__]
        for each in own:
            for function in vars(each).values() if isinstance(each, type) else [each]:
                if type(function) is type(guide_by):
                    atheris.instrument_func(function)


if __name__ == "__main__":
    kind = sys.argv.pop(1)
    target = (dict.fromkeys(("json", "floats", *BINARY), decoders) | {"batches": unpacker})[kind]
    guide_by(*(module for name, module in list(sys.modules.items()) if GUIDING.match(name)))
    atheris.Setup(sys.argv, lambda data: target(kind, atheris.FuzzedDataProvider(data)))
    atheris.Fuzz()
