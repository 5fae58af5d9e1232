"""What a restart finds, and what the service does about it."""

import io
import json
import time

import numpy as np
import pytest

from eigenstream_service.cli import main
from eigenstream_service.errors import UserError
from tests.support.streams import assert_same_numbers, catch_up, latest, results, running, sample, spread


@pytest.fixture
def topic(broker):
    """Two partitions of 50 records, read and checkpointed."""
    name = broker.create_topic(2)
    spread(broker, name, sample(100), 2)
    catch_up(broker, name)
    return name


def reset(broker, topic, *flags):
    return main(["reset", "--bootstrap-server", broker.bootstrap, "--topic", topic, *flags])


def refused(broker, topic, pattern, **settings):
    before = broker.end_offsets(f"{topic}.state")
    with pytest.raises(UserError, match=pattern):
        catch_up(broker, topic, **settings)
    assert broker.end_offsets(f"{topic}.state") == before


def test_a_restart_resumes_from_the_checkpoints_not_from_the_records(broker, topic):
    spread(broker, topic, sample(60, seed=1), 2)
    whole = catch_up(broker, topic, output_prefix=f"{topic}-whole", n_components=3)
    for partition in (0, 1):
        broker.delete_records(topic, partition, 50)

    resumed = catch_up(broker, topic, n_components=3, publish_interval="3s")

    for ours, expected in zip(resumed, whole, strict=True):
        assert_same_numbers(ours, expected)


def test_axes_keep_the_signs_of_the_last_snapshot_across_a_restart(broker, topic):
    flipped = results(broker, f"{topic}.pca")[-1]
    flipped["components"] = (-np.array(flipped["components"])).tolist()
    broker.send(f"{topic}.pca", [json.dumps(flipped)], key=topic)
    _, snapshot = catch_up(broker, topic)
    np.testing.assert_allclose(snapshot["components"], flipped["components"], atol=1e-9)


def test_a_changed_shaping_setting_is_refused_until_a_reset(broker, topic):
    refused(broker, topic, '--scaling was "standard" and is now "center".*eigenstream reset', scaling="center")
    assert reset(broker, topic, "--to", "earliest", "--yes") == 0
    importance, _ = catch_up(broker, topic, scaling="center")
    assert (importance["generation"], importance["records"]) == (1, 100)


def test_a_recreated_topic_is_refused_until_a_reset(broker, topic):
    broker.delete_topic(topic)
    broker.create_topic(2, name=topic)
    spread(broker, topic, sample(300), 2)
    refused(broker, topic, "deleted and recreated")
    reset(broker, topic, "--to", "earliest", "--yes")
    assert catch_up(broker, topic)[0]["records"] == 300


def test_a_topic_recreated_under_a_running_service_stops_it(broker, topic):
    def recreate():
        with running(broker, topic) as wait_for:
            broker.send(topic, sample(1))
            wait_for(lambda: latest(broker, f"{topic}.importance", 101))
            broker.delete_topic(topic)
            broker.create_topic(2, name=topic)
            spread(broker, topic, sample(300), 2)
            wait_for(lambda: False)

    with pytest.raises(UserError, match=r"recreated|does not exist"):
        recreate()
    assert results(broker, f"{topic}.importance")[-1]["records"] == 101


def test_another_groups_state_is_neither_used_nor_reset(broker, topic, capsys):
    refused(broker, topic, f"belongs to the group eigenstream.{topic}", group=f"other-{topic}")
    assert reset(broker, topic, "--group", f"other-{topic}", "--to", "latest", "--yes") == 2
    assert "belongs to the group" in capsys.readouterr().err


def test_a_state_topic_that_is_not_ours_or_not_compacted_is_refused(broker):
    topic = broker.create_topic()
    broker.create_topic(name=f"{topic}.state", configs={"cleanup.policy": "compact,delete"})
    refused(broker, topic, "cleanup.policy=compact,delete")

    topic = broker.create_topic()
    broker.create_topic(name=f"{topic}.state", configs={"cleanup.policy": "compact"})
    broker.send(f"{topic}.state", ["mine"], key=b"another application")
    refused(broker, topic, "did not write")


@pytest.mark.parametrize(
    ("damage", "pattern"),
    [
        (lambda value: value[:-1] + bytes([value[-1] ^ 1]), "partition 1 .* is corrupt"),
        (lambda value: value[:4] + b"\0\3" + value[6:], "newer release"),
        (lambda value: None, "it was deleted"),
    ],
)
def test_a_damaged_checkpoint_is_refused_until_a_reset(broker, topic, damage, pattern):
    [piece] = [record for record in broker.read(f"{topic}.state") if record.key.startswith(b"eigenstream/1/")]
    broker.send(f"{topic}.state", [damage(piece.value)], key=piece.key)
    refused(broker, topic, pattern)
    reset(broker, topic, "--to", "earliest", "--yes")
    assert catch_up(broker, topic)[0]["records"] == 100


def test_a_deleted_state_topic_is_not_a_silent_fresh_start(broker, topic):
    broker.delete_topic(f"{topic}.state")
    with pytest.raises(UserError, match="the state behind them is gone"):
        catch_up(broker, topic)
    reset(broker, topic, "--to", "earliest", "--yes")
    assert catch_up(broker, topic)[0]["generation"] == 1


def test_retention_past_the_checkpoint_is_reported_and_reading_goes_on(broker, topic, caplog):
    broker.send(topic, sample(40))
    broker.delete_records(topic, 0, 80)

    importance, _ = catch_up(broker, topic)

    assert (importance["records"], importance["skipped_offsets"]) == (110, 30)
    assert any("Retention" in warning for warning in importance["warnings"])
    assert [record.skipped_offsets for record in caplog.records if "Retention" in record.message] == [30]


def test_reset_starts_from_the_end_or_from_a_time(broker, topic):
    reset(broker, topic, "--to", "latest", "--yes")
    later = int(time.time()) + 60
    broker.send(topic, sample(7), timestamp=later * 1000)
    assert catch_up(broker, topic)[0]["records"] == 7

    reset(broker, topic, "--to", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(later)), "--yes")
    assert broker.committed(f"eigenstream.{topic}", topic) == {0: 50, 1: 50}
    importance, _ = catch_up(broker, topic)
    assert (importance["generation"], importance["records"], importance["skipped_offsets"]) == (2, 7, 0)


def test_reset_asks_first(broker, topic, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    assert reset(broker, topic, "--to", "latest") == 2
    assert catch_up(broker, topic)[0]["records"] == 100
    assert reset(broker, topic, "--to", "latest") == 0
    assert catch_up(broker, topic)[0]["records"] == 0


def test_reset_and_until_caught_up_refuse_while_the_service_runs(broker, topic, capsys):
    with running(broker, topic) as wait_for:
        broker.send(topic, sample(1))
        wait_for(lambda: latest(broker, f"{topic}.importance", 101))
        assert reset(broker, topic, "--to", "latest", "--yes") == 2
        assert "while the service is running" in capsys.readouterr().err
        with pytest.raises(UserError, match="while the service is running"):
            catch_up(broker, topic)
