"""The service gives up only on a topic that is nearly all refused, whichever records it happens to read first."""

import pytest

from eigenstream_service.cli import main
from eigenstream_service.errors import UserError
from eigenstream_service.runtime.sample import read_stretches
from tests.support.clients import connect
from tests.support.streams import QUICK_GROUP, catch_up, latest, running, sample

BAD, GOOD = ["junk"] * 1050, sample(500) * 12


@pytest.mark.parametrize(
    "layout", [[BAD, GOOD, GOOD], [BAD + GOOD], [BAD + GOOD[:200] + BAD]], ids=["one partition", "first", "both ends"]
)
def test_a_run_of_bad_records_does_not_stop_a_topic_that_is_readable_beyond_it(broker, layout):
    topic = broker.create_topic(len(layout))
    for partition, values in enumerate(layout):
        broker.send(topic, values, partition, producer=broker.producer({"batch.num.messages": 50}))
    bad = sum(values.count("junk") for values in layout)

    assert main(["check", "--bootstrap-server", broker.bootstrap, "--topic", topic]) == 0
    importance, _ = catch_up(broker, topic, client_option=["max.partition.fetch.bytes=1", "fetch.max.bytes=1"])

    assert (importance["records"], importance["dead_letters"]) == (sum(map(len, layout)) - bad, {"not_json": bad})
    assert broker.end_offsets(f"{topic}.dead-letter") == {0: bad}


def test_a_replica_that_owns_only_the_bad_partition_runs_on(broker):
    topic = broker.create_topic(2)
    options = {"client_option": QUICK_GROUP}
    with running(broker, topic, **options) as one, running(broker, topic, **options) as other:
        one(lambda: broker.members(f"eigenstream.{topic}") == 2)
        broker.send(topic, GOOD, 1)
        broker.send(topic, BAD, 0)
        other(
            lambda: (latest(broker, f"{topic}.importance", len(GOOD)) or {}).get("dead_letters") == {"not_json": 1050}
        )


def test_a_few_good_records_far_ahead_do_not_let_a_topic_be_copied(broker):
    topic = broker.create_topic(2)
    broker.send(topic, BAD * 10 + GOOD[:50], 0)
    broker.send(topic, BAD * 10, 1)
    with pytest.raises(UserError, match="records were refused"):
        catch_up(broker, topic)
    assert broker.end_offsets(f"{topic}.dead-letter")[0] < 1000


def test_stretches_are_read_exactly_whether_near_or_far_apart(broker):
    topic = broker.create_topic(3)
    for partition in (0, 1):
        broker.send(topic, map(str, range(3000)), partition, producer=broker.producer({"batch.num.messages": 20}))
    wanted = {0: [range(5, 9), range(11, 70), range(2000, 2001), range(2990, 3000)], 1: [range(40)], 2: [range(0)]}
    found = {partition: [] for partition in wanted}
    with connect(broker.bootstrap, "max.partition.fetch.bytes=1") as cluster:
        for partition, batch in read_stretches(cluster, topic, wanted):
            found[partition] += batch.offsets.tolist()
    assert found == {partition: [offset for each in ranges for offset in each] for partition, ranges in wanted.items()}
