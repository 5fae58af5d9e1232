"""From release 0.1.0, whose state is in format 1, with the same command line."""

import msgspec
import pytest

from eigenstream_service.state.entries import Origin
from eigenstream_service.state.pieces import Key, cut, unwrap
from tests.support.service import Service
from tests.support.sketches import assert_within_bound, reordered, wide_rows
from tests.support.stored import assert_same_state, stored
from tests.support.streams import QUICK_FLAGS, SHORT_SESSION, catch_up, latest


def formats(broker, topic):
    """The format of each partition's live checkpoint."""
    live = {record.key: record.value for record in broker.read(f"{topic}.state")}
    found = {Key.parse(key).slot: unwrap(Key.parse(key), value)[0] for key, value in live.items() if value}
    return {int(slot): format_ for slot, format_ in found.items() if slot.isdecimal()}


def test_partitions_move_to_the_new_format_one_by_one_as_they_get_records(broker):
    file, topic = stored("format-1-more/shrinking-reordered"), broker.create_topic(2)
    broker.create_topic(name=f"{topic}.state", configs={"cleanup.policy": "compact"})
    for key, value in file["state"]:
        if (parsed := Key.parse(key)).slot == "origin":  # it must name this test's topic
            origin = Origin(0, f"eigenstream.{topic}", topic, None, {})
            [(_, value)] = cut("origin", parsed.version, msgspec.msgpack.encode(origin), 1000, format_=1)
        broker.send(f"{topic}.state", [value], key=key)
    for partition, offset in file["pca"]["offsets"].items():
        broker.send(topic, ["counted long ago"] * offset, int(partition))
    options = {"sketch_size": 8, "block_size": 32}

    assert_same_state(catch_up(broker, topic, **options)[1], file["pca"])
    for partition, expected in enumerate([{0: 2, 1: 1}, {0: 2, 1: 2}]):
        broker.send(topic, [value for _, value in file["more"]], partition)
        _, snapshot = catch_up(broker, topic, **options)
        assert formats(broker, topic) == expected
    assert_same_state(snapshot, file["later"]["pca"], axes=False)


def test_beside_the_released_code_no_record_is_lost_and_the_old_replica_says_why_it_stops(broker, request):
    if not (released := request.config.getoption("--released")):
        pytest.skip("needs --released, a checkout of release 0.1.0")
    rows, topic = wide_rows(2000), broker.create_topic(4)
    flags = [*QUICK_FLAGS, *SHORT_SESSION, "--sketch-size", 8]

    def send(step):
        for partition in range(4):
            broker.send(topic, reordered(rows[500 * step : 500 * step + 500][partition::4], partition), partition)

    def saved(step):
        return sum(broker.committed(f"eigenstream.{topic}", topic).values()) == 500 * step + 500

    with Service(broker.bootstrap, topic, *flags, source=released) as old:
        send(0)
        old.wait_for(lambda: saved(0), timeout=240)
        with Service(broker.bootstrap, topic, *flags) as first:
            first.wait_until_ready()
            send(1)
            old.wait_for(lambda: saved(1))
            assert sorted(formats(broker, topic).values()) == [1, 1, 2, 2]
            with Service(broker.bootstrap, topic, *flags):
                send(2)
                assert old.wait() == 2
                assert "is from a newer release" in old.output
                send(3)
                assert_within_bound(first.wait_for(lambda: latest(broker, f"{topic}.pca", 2000)), rows)
