"""Past a limit the refusal is quick and small, and a stream's state stays bounded."""

import json
import random
import subprocess
import sys

import pytest

from eigenstream_service.decode.limits import MAX_DEPTH, MAX_MESSAGE_BYTES, MAX_MESSAGE_ROWS, MAX_NAME_LENGTH
from eigenstream_service.settings.fields import MAX_FEATURES
from tests.service.decode.harness import assert_paths_agree, read


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_a_record_at_each_limit_is_read():
    assert len(read([[1] * MAX_FEATURES]).features) == MAX_FEATURES
    assert read([nested(MAX_DEPTH), {"x" * MAX_NAME_LENGTH: 1}, b'{"a":1}'.ljust(MAX_MESSAGE_BYTES)]).accepted == 3


@pytest.mark.parametrize("flags", [{}, {"format": "f32", "n_features": 1}])
def test_the_kernels_count_rows_as_the_general_decoder_does(flags):
    counts = [2] * 20 + [MAX_MESSAGE_ROWS, MAX_MESSAGE_ROWS + 1]
    stream = assert_paths_agree([bytes(4 * count) if flags else [[0]] * count for count in counts], **flags)
    assert stream.reasons == {21: "too_large"}


def past_the_limits():
    """Each message, with its reason."""
    yield b'{"a":1}'.ljust(MAX_MESSAGE_BYTES + 1), "too_large"
    yield nested(MAX_DEPTH + 1), "too_deep"
    yield b"[" * MAX_MESSAGE_BYTES, "too_deep"
    yield {"x" * (MAX_NAME_LENGTH + 1): 1}, "name_too_long"
    yield {"x" * 4_000_000: [1] * 100_000}, "name_too_long"
    yield [1] * (MAX_FEATURES + 1), "too_many_features"
    yield {"v": [1] * 2_000_000}, "too_many_features"
    yield [{"indices": [index], "values": [1]} for index in range(30_000)], "too_large"
    yield b"[" + b'{"a":1},' * 1_000_000 + b"{}]", "too_large"
    yield b"[" + b"[]," * 2_700_000 + b"[]]", "too_large"
    yield b'{"a":' + b"9" * 8_000_000 + b"}", "value_out_of_range"


CAPPED = """
import json, resource, time
from pathlib import Path
from tests.service.decode.harness import read
from tests.service.decode.test_limits import past_the_limits

streams = [(read([{"a": 1}] * 20), message, reason) for message, reason in past_the_limits()]
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
print(json.dumps([[reason, s.feed([message, {"a": 2}]).reasons.get(20), s.rows[-1]] for s, message, reason in streams]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_past_a_limit_a_record_is_refused_under_a_cap_on_memory_and_time(pytestconfig):
    outcomes = json.loads(subprocess.check_output([sys.executable, "-c", CAPPED], cwd=pytestconfig.rootpath))
    assert outcomes
    assert outcomes == [[reason, reason, [2]] for reason, *_ in outcomes]


@pytest.mark.parametrize("nest", [lambda keys: {"by_user": keys}, lambda keys: keys], ids=["nested", "flat"])
def test_keys_that_never_repeat_neither_grow_the_state_nor_keep_out_a_real_feature(nest):
    rng = random.Random(0)

    def records(count, **more):
        return [{"a": 1, **more, **nest({f"u{rng.getrandbits(40)}": 1 for _ in range(5)})} for _ in range(count)]

    stream = read(records(1000))
    early = len(stream.decoder.to_bytes())
    stream.feed(records(2000, late=2))
    assert stream.features == ["a", "late"]
    assert stream.accepted == 3000
    assert len(stream.decoder.to_bytes()) < early + 20_000
    assert any("do not repeat" in reason for reason in stream.ignored.values())


def test_a_large_sparse_vocabulary_is_not_taken_for_a_map():
    rng = random.Random(1)
    records = [{f"w{word}": 1 for word in rng.sample(range(2000), 10)} for _ in range(3000)]
    stream = read(records, missing="zero")
    assert len(stream.features) == 2000
    assert sum(part.values.sum() for part in stream.parts) == 30_000
