import ast
import os
import random
import subprocess
import sys
import tracemalloc

import cramjam
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.kafka.batches import checksum, layout
from eigenstream_service.kafka.batches.unpack import MAX_BATCH_BYTES, PIECE_BYTES, Unpacker
from eigenstream_service.records import PADDING, SCHEMA_HEADER, Batch, Record
from tests.support.record_batches import CODECS, altered, build, fetch_of

COMPRESSING = {name: codec for name, codec in CODECS.items() if codec}
HEADERS = [
    ("é", None),
    ("b", b"c" * 200),
    (SCHEMA_HEADER.upper(), b"x"),
    *((SCHEMA_HEADER, value) for value in (None, b"", b"\x00\x00\x00\x00\x07")),
]


def numbered(first, count, value=b"0123456789" * 10):
    return [Record(offset, 1000 + offset, value) for offset in range(first, first + count)]


def unpack(*batches, **options):
    return list(Unpacker().unpack(fetch_of(*batches, **options)))


def records_of(events):
    batches = [event.batch for event in events if isinstance(event, Fetched)]
    return [batch.record(index) for batch in batches for index in range(len(batch))]


def spanned(batch, spans):
    return [None if start < 0 else batch.data[start:end].tobytes() for start, end in spans]


def transactional(records, producer):
    return altered(build(records), attributes=layout.TRANSACTIONAL, producer_id=producer)


def marker(offset, producer, **fields):
    flags = layout.TRANSACTIONAL | layout.CONTROL
    return altered(build(numbered(offset, 1)), attributes=flags, producer_id=producer, **fields)


@pytest.mark.parametrize("seed", range(5))
def test_batches_in_mixed_codecs_give_back_every_field(seed):
    rng, offset, written, batches = random.Random(seed), 5_000_000_000, [], []
    for _ in range(80):
        records = []
        for _ in range(rng.randint(1, 10)):
            offset += rng.choice((1, 1, 1, 300))
            value, key = (rng.choice((None, b"", b"ab" * rng.randrange(9000))) for _ in range(2))
            headers = tuple(rng.sample(HEADERS, rng.randrange(5)))
            records.append(Record(offset, rng.randrange(2**41), value, key, headers))
        written += records
        batches.append(build(records, rng.randrange(5) if seed else 0))
    events = unpack(*batches)
    assert records_of(events) == written
    for made in ([event.batch for event in events], [Batch.of(written).part(0, 9), Batch.of(written[9:])]):
        assert [key for batch in made for key in spanned(batch, batch.keys)] == [r.key for r in written]
        schema_ids = [value for batch in made for value in spanned(batch, batch.schema_ids)]
        assert schema_ids == [dict(r.headers).get(SCHEMA_HEADER) for r in written]
    assert events[-1].batch.next_offset == offset + 1
    for event in events:
        assert not event.batch.data.flags.writeable
        assert event.batch.ends.max() + PADDING <= len(event.batch.data)


def test_an_uncompressed_fetch_is_one_batch_over_the_same_memory():
    fetch = fetch_of(*(build(numbered(offset, 1)) for offset in range(500)))
    [event] = Unpacker().unpack(fetch)
    assert len(event.batch) == 500
    assert event.batch.data is fetch.data


@pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
def test_records_before_the_fetch_offset_and_a_cut_last_batch_are_left_out(codec):
    [event] = unpack(build(numbered(0, 10), codec), build(numbered(10, 10), codec)[:-1], offset=4)
    assert records_of([event]) == numbered(4, 6)
    assert event.batch.next_offset == 10


def test_the_next_offset_passes_records_that_compaction_removed():
    thinned = altered(build(numbered(0, 2)), last_offset_delta=9)
    emptied = altered(build(numbered(10, 1)), b"", count=0, last_offset_delta=4)
    [event] = unpack(thinned, emptied, offset=5)
    assert (len(event.batch), event.batch.next_offset) == (0, 15)


def test_broker_time_replaces_each_records_own():
    [event] = unpack(altered(build(numbered(0, 3)), attributes=layout.LOG_APPEND_TIME, max_timestamp=77))
    assert event.batch.timestamps.tolist() == [77] * 3


def test_an_aborted_transaction_ends_at_its_marker_even_if_compaction_emptied_that():
    events = unpack(
        transactional(numbered(0, 1), producer=1),
        marker(1, producer=1),
        transactional(numbered(2, 2), producer=1),
        transactional(numbered(4, 1), producer=2),
        build(numbered(5, 1)),
        marker(6, producer=1, body=b"", count=0),
        transactional(numbered(7, 1), producer=1),
        aborted=[(2, 1)],
    )
    assert [record.offset for record in records_of(events)] == [0, 4, 5, 7]


@pytest.mark.parametrize("count", [3, 200], ids=["few batches", "many batches"])
def test_one_flipped_bit_fails_the_checksum(count):
    batches = [build(numbered(offset, 1, b"x" * offset)) for offset in range(count)]
    assert len(records_of(unpack(*batches))) == count
    batches[2] = batches[2][:-2] + b"y" + batches[2][-1:]
    with pytest.raises(UserError, match="offset 2 of events partition 0 fails its checksum"):
        unpack(*batches)


def test_a_cpu_without_the_instruction_gets_the_same_checksums(monkeypatch):
    monkeypatch.setattr(checksum, "_has_instruction", lambda: False)
    fetch = fetch_of(*(build(numbered(offset, 1, b"x" * offset)) for offset in range(200)))
    assert checksum.checksums(fetch.data, fetch.bounds).tolist() == fetch.headers["crc"].tolist()


@pytest.mark.parametrize("count", [1, 3, 2**31 - 1])
def test_a_batch_that_misstates_its_count_is_refused(count):
    with pytest.raises(UserError, match="is malformed"):
        unpack(altered(build(numbered(0, 2)), count=count))


def test_the_old_message_format_is_named():
    with pytest.raises(UserError, match=r"before Kafka 0\.11"):
        unpack(altered(build(numbered(0, 2)), magic=1))


def test_snappy_without_javas_framing_is_read():
    plain = build(numbered(0, 50))
    raw = bytes(cramjam.snappy.compress_raw(plain[layout.HEADER_BYTES :]))
    assert records_of(unpack(altered(plain, raw, attributes=CODECS["snappy"]))) == numbered(0, 50)


@pytest.mark.parametrize("codec", COMPRESSING.values(), ids=COMPRESSING)
def test_a_batch_past_the_cap_is_skipped_and_its_neighbours_are_read(codec):
    bomb = build(numbered(2, 3, bytes(MAX_BATCH_BYTES // 3 + 1)), codec)
    before, skipped, after = unpack(build(numbered(0, 2), codec), bomb, build(numbered(5, 2), codec))
    assert isinstance(skipped, Oversized)
    assert (before.batch.next_offset, skipped.first_offset, skipped.next_offset) == (2, 2, 5)
    assert records_of([before, after]) == numbered(0, 2) + numbered(5, 2)


def test_a_fetch_that_inflates_a_thousandfold_comes_in_pieces_and_in_little_memory():
    one = build(numbered(0, 1, bytes(1 << 20)), CODECS["zstd"])
    fetch = fetch_of(*(altered(one, base_offset=offset) for offset in range(200)))
    unpack(one)  # compile first
    tracemalloc.start()
    counts = [len(event.batch) for event in Unpacker().unpack(fetch)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(counts) == 200
    assert peak < 4 * PIECE_BYTES


def test_damaged_fetches_never_read_out_of_bounds(tmp_path, pytestconfig):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.service.kafka.batches.fuzz", "3000"]
    result = subprocess.run(command, env=checked, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert ast.literal_eval(result.stdout).keys() == {"read", "refused", "skipped"}
