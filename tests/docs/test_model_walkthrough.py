"""The walk-through runs as it is written, and prints what it shows."""

import json
import re
import shlex
from pathlib import Path

from tests.support.broker import unique_name
from tests.support.service import eigenstream

PAGE = (Path(__file__).parents[2] / "docs" / "walkthrough-model.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def words(text):
    return " ".join(re.sub(r"[^\w%.,:()+-]", " ", text).split())


def test_the_commands_find_the_change_in_the_file_and_on_the_topic(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python")[0], {})
    topic = unique_name()
    commands = "".join(blocks("sh")).replace("\\\n", "").replace("localhost:9092", broker.bootstrap)
    runs = [
        eigenstream(*shlex.split(line)[1:], env={"EIGENSTREAM_HTTP_ADDRESS": "127.0.0.1:0"})
        for line in commands.replace("--topic requests", f"--topic {topic}").splitlines()
    ]
    assert [run.returncode for run in runs] == [0, 3, 0, 3], [run.stderr for run in runs]
    for shown, run in zip(blocks("text"), runs, strict=False):
        assert words(shown) in words(run.stdout)
    episode = json.loads(broker.read(f"{topic}.drift")[-1].value)
    assert episode["features"] == ["income"]
    assert abs(episode["offsets"]["0"] - 2000) < 5
