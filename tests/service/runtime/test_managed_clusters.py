"""Clusters that limit what a client may create, ask or send."""

import subprocess
from pathlib import Path

import pytest

from eigenstream_service.cli import main
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from tests.support import java_cluster
from tests.support.broker import unique_name
from tests.support.programs import program
from tests.support.streams import catch_up, latest, objects, planted, running, sample

MIB = 2**20


def test_the_first_check_and_run_need_no_flag_under_any_vendors_policy(own_cluster, tmp_path):
    source = Path(java_cluster.__file__).with_name("TopicPolicy.java")
    subprocess.run([program("javac"), "-cp", java_cluster.kafka_classpath(), "-d", tmp_path, source], check=True)
    cluster = own_cluster(properties={"create.topic.policy.class.name": "TopicPolicy"}, classes=tmp_path)

    def first_run(vendor):
        topic = cluster.create_topic(name=unique_name(vendor))
        cluster.send(topic, [*sample(50), "bad"])
        assert main(["check", "--bootstrap-server", cluster.bootstrap, "--topic", topic]) == 0
        assert [name for name in cluster.topics() if name.startswith(topic)] == [topic]
        assert catch_up(cluster, topic)[0]["records"] == 50
        assert len(cluster.read(f"{topic}.dead-letter")) == 1
        return [cluster.config(f"{topic}.{name}") for name in ("state", "pca", "dead-letter")]

    state, pca, _ = first_run("confluent")
    assert (state["segment.bytes"], state["segment.ms"]) == (str(50 * MIB), "600000")
    assert pca["max.message.bytes"] == str(8 * MIB)
    state, pca, letters = first_run("serverless")
    assert (state["cleanup.policy"], pca["cleanup.policy"], letters["retention.ms"]) == ("compact", "compact", "-1")
    assert first_run("redpanda")[0]["segment.bytes"] == str(32 * MIB)
    with pytest.raises(UserError, match=r"cannot create topic .*\.state: .* against this cluster's policy"):
        catch_up(cluster, cluster.create_topic(name=unique_name("uncompacted")))


def test_no_message_is_larger_than_max_request_size(broker):
    topic = broker.create_topic()
    broker.send(topic, [*objects(planted(200, 100)[0]), "x" * 70_000])

    importance, _ = catch_up(broker, topic, client_option=["max.request.size=65536"])

    [letter] = broker.read(f"{topic}.dead-letter")
    sizes = [len(record.value) for record in broker.read(f"{topic}.state") if record.value]
    assert (importance["records"], letter.value) == (200, b"")
    assert sum(sizes) > 65_536 > max(sizes)
    with pytest.raises(UserError, match=r"raise the client setting max\.request\.size"):
        catch_up(broker, topic, client_option=["max.request.size=65536"], format="f32", n_features=2000)


@pytest.mark.parametrize("shown", ["cleanup.policy", "retention.ms"])
def test_a_server_may_show_only_some_of_a_topics_settings(broker, monkeypatch, caplog, shown):
    config = Cluster.topic_config
    monkeypatch.setattr(Cluster, "topic_config", lambda cluster, name: {shown: config(cluster, name)[shown]})
    topic = broker.create_topic()
    broker.send(topic, [*sample(20), "bad"])

    assert catch_up(broker, topic)[0]["records"] == 20
    assert [letter.value for letter in broker.read(f"{topic}.dead-letter")] == [b"bad"]
    assert ("cleanup.policy" in caplog.text) == (shown != "cleanup.policy")


def test_a_replica_runs_on_timings_that_suit_the_usual_clients(broker):
    topic = broker.create_topic()
    timings = ["connections.max.idle.ms=-1", "heartbeat.interval.ms=10000", "fetch.max.wait.ms=20000"]
    with running(broker, topic, client_option=timings) as wait_for:
        broker.send(topic, sample(20))
        wait_for(lambda: latest(broker, f"{topic}.importance", 20))
    assert broker.committed(f"eigenstream.{topic}", topic) == {0: 20}
