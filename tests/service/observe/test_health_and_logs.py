import json
import logging

from eigenstream_service.observe.health import STUCK_SECONDS, Health
from eigenstream_service.observe.logs import JsonFormatter


def test_only_a_stuck_loop_is_unhealthy_and_an_outage_is_merely_not_ready():
    now = [0]
    health = Health(lambda: now[0])
    assert (health.alive(), health.ready()) == (None, "starting")
    health.connected = lambda: True
    health.turn(None)
    assert (health.alive(), health.ready()) == (None, None)

    now[0] = STUCK_SECONDS + 1
    assert "has not turned" in health.alive()
    health.connected = lambda: False
    assert health.alive() is None
    assert "waiting for the brokers" in health.ready()


def test_a_log_event_is_one_plain_line_whatever_it_quotes():
    name = "a\n\x1b[2J\x9b"
    line = JsonFormatter().format(logging.makeLogRecord({"msg": "Drift.", "levelname": "INFO", "feature": name}))
    assert line.isprintable()
    assert json.loads(line).items() >= {"message": "Drift.", "level": "info", "feature": name}.items()
