"""Feed damaged fetches to the unpacker, with their checksums mended so that the damage reaches the parser.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.service.kafka.batches.fuzz ROUNDS [SEED]
"""

import random
import sys
from collections import Counter

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Fetched
from eigenstream_service.kafka.batches.layout import HEADER_BYTES
from eigenstream_service.kafka.batches.unpack import Unpacker
from eigenstream_service.records import PADDING, Record
from tests.support.record_batches import altered, build, fetch_of

AWKWARD = (b"\x00", b"\x01", b"\x7f", b"\x80", b"\xff" * 9 + b"\x01", b"\xfe" + b"\xff" * 8 + b"\x01", b"\xff" * 12)
EXTREMES = (-(2**31), -1, 0, 1, 2, 7, 1000, 2**31 - 1)


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice((0, 1, 1, 1, 4, 50))] = rng.choice((*AWKWARD, b"", rng.randbytes(1)))
    return bytes(data)


def some_batch(rng, offset):
    values = (None, b"", b"[1,2]", b"7" * 200)
    records = [
        Record(offset + i, 1000 + i, rng.choice(values), rng.choice(values), (("h", None),) * rng.randrange(3))
        for i in range(rng.randint(1, 4))
    ]
    return build(records, rng.choice((0, 0, 0, 1, 2, 3, 4)))


def damaged_batch(rng, offset):
    batch = some_batch(rng, offset)
    match rng.randrange(6):
        case 0:
            return damage(batch, rng)
        case 1:
            return altered(batch, **{rng.choice(("count", "length", "last_offset_delta")): rng.choice(EXTREMES)})
        case 2:
            return altered(batch, attributes=rng.randrange(128), producer_id=1)
    return altered(batch, damage(batch[HEADER_BYTES:], rng))


def outcome(unpacker, batches):
    try:
        events = list(unpacker.unpack(fetch_of(*batches, aborted=[(0, 1)])))
    except UserError:
        return "refused"
    for batch in (event.batch for event in events if isinstance(event, Fetched)):
        assert (batch.starts <= batch.ends).all()
        assert (batch.starts >= -1).all()
        assert (batch.ends <= len(batch.data) - PADDING).all()
        for index in range(len(batch)):
            batch.record(index)
    return "read" if all(isinstance(event, Fetched) for event in events) else "skipped"


def main(rounds, seed=0):
    rng, unpacker, outcomes = random.Random(seed), Unpacker(), Counter()
    for _ in range(rounds):
        before = [some_batch(rng, 0)] * rng.choice((0, 0, 1, 70))
        outcomes[outcome(unpacker, [*before, damaged_batch(rng, 10)])] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
