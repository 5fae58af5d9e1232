"""The fleet walk-through, followed on real Kafka, gives the output that it shows."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.broker import unique_name
from tests.support.service import eigenstream
from tests.support.streams import keyed, results

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough-fleet.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def assert_shows(message, excerpt):
    for name, shown in excerpt.items():
        if isinstance(shown, dict):
            assert_shows(message[name], shown)
        else:
            assert message[name] == pytest.approx(shown, abs=0.0051), name


def test_the_walkthrough_gives_what_it_shows(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    topic, printed = unique_name("hosts"), ""
    exec(*blocks("python"), {})
    for line in "".join(blocks("sh")).splitlines():
        command = line.replace("localhost:9092", broker.bootstrap).replace("--topic hosts", f"--topic {topic}")
        done = eigenstream(*shlex.split(command)[1:], env={"EIGENSTREAM_HTTP_ADDRESS": "127.0.0.1:0"})
        assert done.returncode == 0, done.stderr
        printed += done.stdout

    for line in "".join(blocks("text")).splitlines():
        assert line in printed
    importance, episode, host = map(json.loads, blocks("json"))
    assert_shows(results(broker, f"{topic}.importance")[-1], importance)
    (only_episode,) = keyed(broker, f"{topic}.drift").values()
    assert_shows(only_episode, episode)
    assert_shows(keyed(broker, f"{topic}.keys")["web-4"], host)
