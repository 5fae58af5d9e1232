import socket
import threading
import tracemalloc
from contextlib import closing

import httpx
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.feed.follower import Follower
from eigenstream_service.web.subscription import Subscription
from tests.support.results import episode, importance, pca
from tests.support.waiting import wait_for


def get(site, path, **headers):
    return httpx.get(site.url + path, headers=headers, timeout=60, trust_env=False)


def feeds():
    return {thread for thread in threading.enumerate() if thread.name == "feed"}


def test_a_probe_that_fails_says_why(site):
    ready = get(site, "/readyz")
    assert (ready.status_code, ready.text) == (503, "starting\n")
    assert get(site, "/healthz").status_code == 200


def test_a_taken_port_is_named(site, open_site):
    with pytest.raises(UserError, match=f"{site.port}: the port is taken"):
        open_site(http_address=f"127.0.0.1:{site.port}")


def test_the_page_is_read_only_and_for_its_own_host_only(site):
    assert "default-src 'none'" in get(site, "/").headers["content-security-policy"]
    assert get(site, "/view", host="example.com").status_code == 403
    assert httpx.post(f"{site.url}/view", trust_env=False).status_code == 405
    assert get(site, "/results/other.csv").status_code == 404


@pytest.mark.parametrize(("exposed", "status"), [(False, 403), (True, 200)])
def test_on_all_addresses_the_dashboard_needs_opting_in(open_site, exposed, status):
    site = open_site(http_address="0.0.0.0:0", expose_dashboard=exposed)
    assert get(site, "/metrics", host="eigenstream:9464").status_code == 200
    assert [get(site, path).status_code for path in ("/", "/view")] == [status, status]


def test_the_feed_starts_at_the_first_look_with_recent_history(site):
    site.publish(*(importance(records=10 * second, second=second) for second in range(700)))
    before = feeds()
    get(site, "/metrics")
    assert feeds() <= before
    [history] = wait_for(lambda: get(site, "/view").json().get("histories"))
    assert len(history["times"]) == 600


def test_a_wide_streams_history_and_alarm_are_the_same_after_a_restart(site):
    wide = importance([f"embedding.{index}" for index in range(4096)])
    stamps = [importance(second=second).timestamp for second in range(215)]
    site.publish(episode(ended=30), *(wide.model_copy(update={"timestamp": stamp}) for stamp in stamps))
    view = wait_for(lambda: (view := get(site, "/view").json()).get("histories") and view)
    assert len(view["histories"][0]["times"]) == 215
    assert [each["outcome"] for each in view["episodes"]] == ["recovered"]
    site.broker.delete_topic(f"{site.name}.importance")


def test_the_feed_stops_when_nobody_looks_and_starts_again(site):
    site.publish(importance())
    before = feeds()
    with closing(Subscription(lambda: Follower(site.cluster, site.settings), linger=0.5)) as subscription:
        for _ in range(2):
            with subscription.feed(wait=60) as feed:
                assert feed.results.importance == importance()
            wait_for(lambda: feeds() <= before, "the feed to stop")


def test_downloads_are_the_messages_and_absent_until_there_is_one(site):
    site.publish(importance())
    assert get(site, "/results/pca.json").status_code == 404
    assert get(site, "/results/importance.json").text == importance().model_dump_json()


def test_a_message_that_is_no_result_is_reported_until_a_result_follows(site):
    site.publish(importance())
    site.broker.send(f"{site.name}.importance", ['{"schema_version": 2}', None])
    wait_for(lambda: get(site, "/view").json()["state"] == "unreadable")
    assert get(site, "/view").json()["importance"]["records"] == 1000
    site.publish(importance(records=2000, second=1))
    wait_for(lambda: get(site, "/view").json()["state"] != "unreadable")


def test_browsers_that_stop_reading_hold_little_memory_and_hold_up_nothing(site):
    features = [f"feature_{index}" for index in range(32_768)]
    site.publish(importance(features), pca(features))
    wait_for(lambda: get(site, "/view").json().get("pca"))
    size = len(get(site, "/results/pca.json").content)
    tracemalloc.start()
    stuck = [socket.create_connection(("127.0.0.1", site.port), timeout=60) for _ in range(100)]
    for connection in stuck:
        connection.sendall(b"GET /results/pca.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2)
        assert connection.recv(12) == b"HTTP/1.1 200"
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5 * size

    site.publish(importance(features, records=2000, second=1))
    wait_for(lambda: get(site, "/view").json()["importance"]["records"] == 2000)
    assert get(site, "/healthz").status_code == 200
    site.server.close()
    wait_for(lambda: "http" not in {thread.name for thread in threading.enumerate()}, "the server to stop")
    for connection in stuck:
        connection.close()
