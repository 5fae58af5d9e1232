"""Whatever a Java or librdkafka client accepts must not stop the service."""

from pathlib import Path

import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config import load_config
from tests.support.clients import settings_for

KEYS = Path(__file__).with_name("client-keys.txt").read_text().partition("\n")[2].split()


def options(*given):
    return load_config(settings_for("127.0.0.1:9092", *given)).options


def test_no_setting_of_the_usual_clients_is_taken_for_unknown_or_misspelt():
    refusals = {}
    for key in KEYS:
        try:
            options("security.protocol=PLAINTEXT", f"{key}=1000")
        except UserError as error:
            refusals[key] = str(error)
    assert len(KEYS) > 200
    assert {key: text for key, text in refusals.items() if "unknown" in text} == {}


@pytest.mark.parametrize("typo", ["sesion.timeout.ms", "security.protocl", "ssl.ca.locaton"])
def test_a_misspelt_setting_is_still_refused(typo):
    with pytest.raises(UserError, match="did you mean"):
        options(f"{typo}=1")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("connections.max.idle.ms=-1", {"connections_max_idle_ms": 180_000}),
        ("topic.metadata.refresh.interval.ms=-1", {"metadata_max_age_ms": 5000}),
        ("heartbeat.interval.ms=10000", {"heartbeat_interval_ms": 10_000, "session_timeout_ms": 30_000}),
        ("fetch.max.wait.ms=20000", {"fetch_max_wait_ms": 500}),
        ("request.timeout.ms=400", {"fetch_max_wait_ms": 200}),
        ("fetch.max.bytes=200000000", {"receive_message_max_bytes": 400_000_000}),
        ("message.max.bytes=100000", {"max_request_size": 100_000, "batch_size": 100_000}),
    ],
)
def test_our_defaults_make_room_for_what_is_given(given, expected):
    assert options(given).items() >= expected.items()


def test_two_given_settings_that_contradict_each_other_are_refused():
    with pytest.raises(UserError, match=r"heartbeat\.interval\.ms must be less than session\.timeout\.ms"):
        options("heartbeat.interval.ms=10000", "session.timeout.ms=9000")
