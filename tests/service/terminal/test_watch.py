import json

import pytest

from tests.support.results import Topics, episode, importance, pca
from tests.support.service import eigenstream
from tests.support.terminal import Running


@pytest.fixture
def topics(broker):
    return Topics(broker)


def watch(topics, *flags):
    return "watch", "--bootstrap-server", topics.broker.bootstrap, "--topic", topics.name, *flags


def test_a_pipe_gets_the_latest_result_and_then_each_that_goes_forwards(topics):
    topics.publish(importance(records=10), importance(records=20, second=1), pca())
    with Running(*watch(topics)) as command:
        command.wait_for('"records":20')
        topics.publish(importance(records=15, second=2), importance(["\x9b"], records=30, second=3))
        command.wait_for('"records":30')
        assert command.interrupt() == 0
    assert [json.loads(line)["records"] for line in command.raw.decode("ascii").splitlines()] == [20, 30]


def test_once_prints_the_latest_snapshot_and_exits(topics):
    topics.publish(importance(), pca())
    done = eigenstream(*watch(topics, "--once", "--pca"))
    assert (done.returncode, json.loads(done.stdout)) == (0, pca().model_dump(mode="json"))


def test_a_terminal_gets_a_table_that_follows_the_results_and_its_cursor_back(topics):
    with Running(*watch(topics), terminal=True) as command:
        command.wait_for("No results yet")
        topics.publish(importance(), pca(), episode())
        command.wait_for(r"2  b +28\.6% .* drifting")
        command.wait_for("mean rose from 1.25 to 4.5")
        assert command.interrupt() == 0
    assert command.raw.rindex(b"\x1b[?25h") > command.raw.rindex(b"\x1b[?25l")


def test_once_in_a_terminal_prints_one_report(topics):
    topics.publish(importance(), pca())
    with Running(*watch(topics, "--once", "--top", "1"), terminal=True) as command:
        assert command.wait() == 0
    assert command.text.count("and 2 more") == 1


def test_a_mistyped_topic_is_named(broker):
    done = eigenstream("watch", "--bootstrap-server", broker.bootstrap, "--topic", "no-such-topic")
    assert done.returncode == 2
    assert "no-such-topic" in done.stderr
