import time

import pytest

from eigenstream_service.errors import UserError
from tests.support.streams import catch_up, sample


def errors(record):
    prefix = "__connect.errors."
    return {name.removeprefix(prefix): value.decode() for name, value in record.headers if name.startswith(prefix)}


def test_a_bad_record_is_copied_with_its_origin_and_its_neighbours_count(broker):
    topic = broker.create_topic(2)
    stamp = int(time.time() * 1000) - 5000
    broker.send(topic, sample(20), 1)
    broker.send(topic, ["{oops"], 1, key=b"k", headers=[("trace", b"7"), ("empty", None)], timestamp=stamp)
    broker.send(topic, [None, *sample(20, seed=1)], 1)

    importance, _ = catch_up(broker, topic)

    [letter] = broker.read(f"{topic}.dead-letter")
    assert (letter.key, letter.value, letter.timestamp) == (b"k", b"{oops", stamp)
    assert letter.headers[0] == ("trace", b"7")
    origin = {"topic": topic, "partition": "1", "offset": "20", "exception.class.name": "not_json"}
    assert errors(letter).items() >= origin.items()
    assert (importance["records"], importance["offsets"]["1"]) == (40, 42)
    assert importance["dead_letters"] == {"not_json": 1}


def test_headers_mode_and_off_copy_nothing_of_the_record(broker):
    topic = broker.create_topic()
    broker.send(topic, [*sample(5), '{"features": {"x0": 1}, "weight": "private"}'], key=b"private")

    catch_up(broker, topic, dead_letter="headers")
    importance, _ = catch_up(broker, topic, dead_letter="off", output_prefix=f"{topic}-off")

    [letter] = broker.read(f"{topic}.dead-letter")
    assert errors(letter)["offset"] == "5"
    assert "private" not in repr(letter)
    assert f"{topic}-off.dead-letter" not in broker.topics()
    assert sum(importance["dead_letters"].values()) == 1


def test_a_record_too_large_for_the_dead_letter_topic_leaves_its_origin(broker):
    topic = broker.create_topic()
    broker.create_topic(name=f"{topic}.dead-letter", configs={"max.message.bytes": 10_000})
    broker.send(topic, [*sample(5), "x" * 20_000])

    catch_up(broker, topic)

    [letter] = broker.read(f"{topic}.dead-letter")
    assert (errors(letter)["offset"], "omitted" in errors(letter)) == ("5", True)


def test_a_bad_record_that_is_too_old_for_the_dead_letter_topic_is_copied_with_the_time_of_writing(broker):
    topic, now = broker.create_topic(configs={"retention.ms": -1}), int(time.time() * 1000)
    broker.create_topic(name=f"{topic}.dead-letter", configs={"message.timestamp.before.max.ms": 3_600_000})
    broker.send(topic, ["old", *sample(20)], timestamp=1000)
    broker.send(topic, ["recent"], timestamp=now - 5000)

    assert catch_up(broker, topic)[0]["records"] == 20

    old, recent = sorted(broker.read(f"{topic}.dead-letter"), key=lambda letter: letter.value)
    assert (old.value, errors(old)["timestamp"], old.timestamp >= now) == (b"old", "1000", True)
    assert (recent.value, recent.timestamp) == (b"recent", now - 5000)


def test_a_record_from_the_far_future_cannot_erase_history(broker):
    topic = broker.create_topic(configs={"message.timestamp.after.max.ms": 2**62})
    broker.send(topic, sample(50))
    broker.send(topic, sample(1), timestamp=int(time.time() + 86_400) * 1000)

    importance, _ = catch_up(broker, topic, half_life="1m")

    assert importance["effective_records"] == pytest.approx(50, rel=0.01)
    assert len(broker.read(f"{topic}.dead-letter")) == 1


def test_a_wrong_format_stops_early_and_the_right_one_then_reads_everything(broker):
    topic = broker.create_topic()
    broker.send(topic, [bytes([index % 251, 0, 128, 63]) * 4 for index in range(20_000)])

    with pytest.raises(UserError, match="--format f32"):
        catch_up(broker, topic)

    assert len(broker.read(f"{topic}.dead-letter")) < 1000
    assert catch_up(broker, topic, format="f32", n_features=4)[0]["records"] == 20_000


def test_keep_going_reads_past_a_long_run_of_bad_records(broker):
    topic = broker.create_topic()
    broker.send(topic, ["junk"] * 1500 + sample(10))
    importance, _ = catch_up(broker, topic, keep_going=True)
    assert (importance["records"], len(broker.read(f"{topic}.dead-letter"))) == (10, 1500)


def test_one_odd_first_record_does_not_fix_the_width(broker):
    topic = broker.create_topic()
    broker.send(topic, ["[1, 2]"])
    catch_up(broker, topic)
    broker.send(topic, [f"[{index % 7}, {index % 5}, {index % 3}]" for index in range(100)])

    importance, _ = catch_up(broker, topic)

    assert (importance["records"], len(importance["features"])) == (100, 3)
    assert [letter.value for letter in broker.read(f"{topic}.dead-letter")] == [b"[1, 2]"]
