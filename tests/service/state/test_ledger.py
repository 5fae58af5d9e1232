import random

import pytest

from eigenstream.encoding import NewerFormatError
from eigenstream_service.state.ledger import Ledger
from eigenstream_service.state.pieces import Key, Version, cut, unwrap


def records(sequence, writer="a", generation=0):
    payload = f"state at offset {sequence:06}".encode()
    return [(bytes(key), value) for key, value in cut("0", Version(generation, sequence, writer), payload, 8)]


def read(log):
    ledger = Ledger()
    for key, value in log:
        ledger.apply(key, value)
    return ledger.slots["0"]


def test_an_unfinished_entry_leaves_the_one_before_it():
    slot = read(records(5) + records(9)[:-1])
    assert (slot.payload, slot.fault(0)) == (b"state at offset 000005", None)


def test_an_evicted_writers_late_entry_does_not_replace_a_further_one():
    assert read(records(9) + records(5, "f")).version.sequence == 9


def test_a_later_generation_wins_whatever_its_offset():
    assert read(records(2, generation=1) + records(900)).version == (1, 2, "a")


def test_the_first_whole_proposal_of_each_generation_counts():
    def proposal(name, generation):
        return [
            (bytes(key), value) for key, value in cut(f"proposal{name}", Version(generation, 0, "0"), name.encode(), 1)
        ]

    slow, ledger = proposal("ff", 0), Ledger()
    for record in [slow[0], *proposal("aa", 0), slow[1], *proposal("bb", 1), *proposal("cc", 1)]:
        ledger.apply(*record)
    assert ledger.proposals == {0: b"aa", 1: b"bb"}


def test_damage_counts_only_in_the_latest_entry_of_the_current_generation():
    damaged = [(key, b"junk") for key, _ in records(5)]
    assert read(damaged + records(9)).fault(0) is None
    assert read(records(3) + damaged).fault(0)
    assert read(records(3) + damaged).fault(1) is None


def test_every_truncation_and_flipped_bit_is_noticed():
    key, value = records(5)[0]
    cut_short = [value[:length] for length in range(len(value))]
    flipped = [value[:i] + bytes([value[i] ^ 1]) + value[i + 1 :] for i in range(len(value))]
    for damaged in cut_short + flipped:
        with pytest.raises(ValueError, match=r"header|checksum|format"):
            unwrap(Key.parse(key), damaged)
    with pytest.raises(NewerFormatError):
        unwrap(Key.parse(key), value[:4] + b"\0\3" + value[6:])


@pytest.mark.parametrize("seed", range(4))
def test_interleaved_crashing_writers_and_compaction_never_lose_an_acknowledged_entry(seed):
    rng = random.Random(seed)
    log, acknowledged = [], []

    def writer(sequence):
        known, name = read(log).keys, f"{rng.getrandbits(32):08x}"
        for record in records(sequence, name):
            yield log.append(record)
        acknowledged.append(sequence)
        for key in sorted(known):
            if key.version < Version(0, sequence, name):
                yield log.append((bytes(key), None))

    writers = []
    for step in range(1500):
        chance = rng.random()
        if chance < 0.1 or not writers:
            writers.append(writer(max(0, step - rng.randrange(200))))
        elif chance < 0.15:
            writers.remove(rng.choice(writers))
        elif chance < 0.2:
            closed = rng.randrange(len(log) + 1)
            log[:closed] = [(key, value) for key, value in dict(log[:closed]).items() if value is not None]
        elif next(chosen := rng.choice(writers), "done"):
            writers.remove(chosen)
        if acknowledged and step % 10 == 0:
            slot = read(log)
            assert slot.version.sequence >= max(acknowledged)
            assert (slot.payload, slot.fault(0)) == (f"state at offset {slot.version.sequence:06}".encode(), None)
    assert len(acknowledged) > 20
