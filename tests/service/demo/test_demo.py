import re
import socket
import sys

import httpx
import pytest

from eigenstream_service.demo.broker import embedded_broker
from eigenstream_service.demo.sample import FAULTY, MACHINES, TOPIC
from eigenstream_service.errors import UserError
from tests.support.service import eigenstream
from tests.support.terminal import Running


@pytest.mark.slow
def test_the_demo_steps_round_a_taken_port_plays_its_story_and_stops_on_ctrl_c():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with Running("demo", "--http-address", address, terminal=True) as demo:
            url = demo.wait_for(r"Dashboard: (\S+) ")[1]
            assert address not in url
            demo.wait_for(r" 1  motor_power_w")
            assert "Drift alarm" not in demo.text.partition("is wearing out")[0]
            demo.wait_for(rf"Drift alarm in {FAULTY} since .*: (vibration|bearing)")
            view = httpx.get(f"{url}view", timeout=60, trust_env=False).json()
            assert [episode["key"] for episode in view["episodes"]] == [FAULTY]
            assert len(view["series"]) == len(MACHINES)
            assert demo.interrupt() == 0
    assert "Traceback" not in demo.text


@pytest.mark.slow
def test_a_pipe_gets_plain_reports():
    with Running("demo", "--http-address", "127.0.0.1:0") as demo:
        demo.wait_for(r"(?s)Dashboard: http.* 1  motor_.*Fields")
        assert demo.interrupt() == 0
    assert b"\x1b" not in demo.raw


def test_the_sample_can_be_sent_to_a_real_broker_for_a_while(broker):
    if TOPIC not in broker.topics():
        broker.create_topic(partitions=2, name=TOPIC)
    before = sum(broker.end_offsets(TOPIC).values())
    done = eigenstream("demo", "--send-to", broker.bootstrap, "--duration", 1)
    assert done.returncode == 0
    sent = int(re.search(r"Sent ([\d,]+)", done.stdout)[1].replace(",", ""))
    assert sum(broker.end_offsets(TOPIC).values()) - before == sent > 0


def test_without_its_extra_the_demo_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(UserError, match="pip install confluent-kafka"), embedded_broker():
        pass
