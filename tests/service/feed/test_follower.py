from contextlib import closing

from eigenstream_service.feed.follower import Follower
from eigenstream_service.feed.notices import forbidden_notices, state_notice
from eigenstream_service.kafka import Cluster
from eigenstream_service.settings.connection import TopicSettings
from tests.support.results import Topics, drift, episode, importance, pca, series
from tests.support.secured_cluster import PASSWORD, USER
from tests.support.waiting import wait_for


def follow(follower, until):
    wait_for(lambda: (follower.step(), until(follower.feed))[1], interval=0)


def test_result_topics_that_appear_later_are_picked_up(broker):
    settings = TopicSettings(bootstrap_server=broker.bootstrap, topic=broker.create_topic())
    with Cluster.connect(settings) as cluster, closing(Follower(cluster, settings)) as follower:
        follow(follower, lambda feed: feed.state(0) == "waiting")
        assert settings.importance_topic not in broker.topics()
        broker.create_topic(name=settings.importance_topic)
        broker.send(settings.importance_topic, [importance().model_dump_json()])
        follow(follower, lambda feed: feed.results.importance == importance())


def test_every_key_is_read_back_and_a_tombstone_removes_one(broker):
    topics = Topics(broker)
    topics.publish(episode(), episode(ended=5), *(series(f"pump-{number}") for number in range(20)))
    settings = TopicSettings(bootstrap_server=broker.bootstrap, topic=topics.name)
    with Cluster.connect(settings) as cluster, closing(Follower(cluster, settings)) as follower:
        follow(follower, lambda feed: feed.loaded)
        assert follower.feed.results.listed_episodes() == [episode(ended=5)]
        assert len(follower.feed.results.series) == 20
        broker.send(f"{topics.name}.keys", [None], key="pump-3")
        follow(follower, lambda feed: "pump-3" not in feed.results.series)


def test_with_the_least_acls_it_shows_the_rest_and_names_only_the_topic_that_is_missed(secured):
    topic = secured.with_least_acls()
    secured.send(f"{topic}.importance", [importance().model_dump_json()], key=topic)
    secured.send(f"{topic}.pca", [pca(drift=drift(3, ["b"])).model_dump_json()], key=topic)
    login = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN"]
    login += [f"sasl.username={USER}", f"sasl.password={PASSWORD}"]
    settings = TopicSettings(bootstrap_server=secured.address("SASL_PLAINTEXT"), topic=topic, client_option=login)
    with Cluster.connect(settings) as cluster, closing(Follower(cluster, settings)) as follower:
        follow(follower, lambda feed: feed.loaded and feed.results.alarm())
    assert follower.feed.outage is None
    [notice] = forbidden_notices(follower.feed)
    assert notice.title == f"Cannot read {topic}.drift"


def test_an_outage_is_shown_beside_the_last_result_and_ends_by_itself(own_cluster):
    broker = own_cluster()
    topics = Topics(broker)
    topics.publish(importance())
    settings = TopicSettings(bootstrap_server=broker.bootstrap, topic=topics.name)
    with Cluster.connect(settings) as cluster, closing(Follower(cluster, settings)) as follower:
        follow(follower, lambda feed: feed.loaded)
        broker.kill()
        follow(follower, lambda feed: feed.state(0) == "disconnected")
        assert state_notice(follower.feed, 0).title == "Disconnected from Kafka"
        assert follower.feed.results.importance == importance()
        broker.start()
        topics.publish(importance(records=2000, second=1))
        follow(follower, lambda feed: feed.results.importance.records == 2000 and not feed.outage)
