"""The service as an operator meets it: a process with logs, probes, metrics and an exit status."""

import json

import httpx
import pytest

from eigenstream_service.runtime import replica
from eigenstream_service.state import StateStore
from tests.support.java_cluster import free_ports
from tests.support.service import Service, eigenstream
from tests.support.streams import QUICK_FLAGS, SHORT_SESSION, catch_up, latest, running, sample, spread


def test_it_reports_its_work_and_saves_it_on_sigterm(broker):
    topic = broker.create_topic(2)
    spread(broker, topic, [*sample(200), "bad", None], 2)
    with Service(broker.bootstrap, topic, "--checkpoint-interval", "1h", "--snapshot-interval", "1s") as service:
        service.wait_until_ready()
        service.wait_for(lambda: service.metric("eigenstream_result_records") == 200)
        service.wait_for(lambda: service.metric('eigenstream_lag_records{partition="1"}') == 0)
        assert service.get("/healthz")[0] == 200
        assert service.metric("eigenstream_records_total") == 200
        assert service.metric("eigenstream_tombstones_total") == 1
        assert service.metric('eigenstream_dead_letters_total{reason="not_json"}') == 1
        assert service.metric('eigenstream_stage_seconds_total{stage="decode"}') > 0
        assert service.metric('eigenstream_explained_variance_ratio{component="1"}') > 0.2
        result = service.wait_for(lambda: latest(broker, f"{topic}.importance", 200))
        assert service.metric('eigenstream_feature_importance{feature="x0"}') == result["importance"][0]
        assert broker.committed(f"eigenstream.{topic}", topic) == {}

        assert service.stop() == 0
        assert json.loads(service.output.splitlines()[-1])["offsets"] == {"0": 101, "1": 101}
        assert all(json.loads(line)["level"] for line in service.output.splitlines())
    assert broker.committed(f"eigenstream.{topic}", topic) == {0: 101, 1: 101}


def test_it_is_not_ready_while_the_broker_is_away_and_then_carries_on(own_cluster):
    cluster = own_cluster()
    topic = cluster.create_topic()
    cluster.send(topic, sample(50))
    with (
        Service(cluster.bootstrap, topic, *QUICK_FLAGS, *SHORT_SESSION) as service,
        Service(cluster.bootstrap, topic, *QUICK_FLAGS, "--output-prefix", f"{topic}-other") as other,
    ):
        for each in (service, other):
            each.wait_for(lambda each=each: each.metric("eigenstream_result_records") == 50)
        cluster.kill()
        service.wait_for(lambda: service.get("/readyz")[0] == 503)
        assert service.get("/healthz")[0] == 200
        assert other.stop() == 0
        cluster.start()
        cluster.send(topic, sample(25))
        service.wait_until_ready().wait_for(lambda: latest(cluster, f"{topic}.importance", 75))


def test_a_dead_letter_that_cannot_be_written_is_never_checkpointed_past(broker):
    topic = broker.create_topic()
    # A compacted topic refuses a record without a key.
    broker.create_topic(name=f"{topic}.dead-letter", configs={"cleanup.policy": "compact"})
    broker.send(topic, [*sample(20), "bad"])
    with Service(broker.bootstrap, topic, *QUICK_FLAGS) as service:
        assert service.wait() == 2
        assert f"{topic}.dead-letter" in service.output.splitlines()[-1]
    broker.delete_topic(f"{topic}.dead-letter")
    assert catch_up(broker, topic)[0]["records"] == 20
    assert [letter.value for letter in broker.read(f"{topic}.dead-letter")] == [b"bad"]


@pytest.mark.parametrize("missing", ["broker", "topic"])
def test_a_missing_broker_or_topic_is_one_line_and_status_2(broker, missing):
    address = broker.bootstrap if missing == "topic" else f"127.0.0.1:{free_ports(1)[0]}"
    done = eigenstream("run", "--bootstrap-server", address, "--topic", "no-such-topic", "-Xbootstrap.timeout.ms=2000")
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert ("no-such-topic" if missing == "topic" else address) in line
    assert not any(name.startswith("no-such-topic") for name in broker.topics())


def test_it_is_not_ready_until_its_partitions_are_restored(broker, monkeypatch):
    topic, load, seen, [port] = broker.create_topic(), StateStore.load, [], free_ports(1)

    def load_and_probe(store, number, **options):
        seen.append(httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).status_code)
        return load(store, number, **options)

    # The loop turns while the group forms, as it does behind a broker's initial delay.
    monkeypatch.setattr(replica, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(StateStore, "load", load_and_probe)
    with running(broker, topic, http_address=f"127.0.0.1:{port}") as wait_for:
        wait_for(lambda: seen and httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).status_code == 200)
    assert seen == [503]
