"""The generated reference is current, and real messages match it."""

import json

import jsonschema
import pytest

from docs.generate import FOLDER, pages
from tests.support.streams import catch_up, sample


@pytest.mark.parametrize(("name", "text"), pages().items(), ids=pages())
def test_the_reference_is_what_the_code_generates(name, text):
    assert (FOLDER / name).read_text(encoding="utf-8") == text, "run: uv run python docs/generate.py"


def test_real_messages_validate(broker):
    topic = broker.create_topic()
    for seed in range(3):
        broker.send(topic, [*sample(600), f"bad {seed}"])
        importance, snapshot = catch_up(broker, topic)
    assert snapshot["drift"]
    channels = json.loads((FOLDER / "asyncapi.json").read_text())["channels"]

    for name, message in (("importance", importance), ("pca", snapshot)):
        schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
        jsonschema.validate(message, schema)
        assert set(message) == set(schema["required"])
        assert channels[name]["messages"][name]["payload"] == schema
    headers = {name: value.decode() for name, value in broker.read(f"{topic}.dead-letter")[0].headers}
    described = channels["dead-letter"]["messages"]["dead-letter"]["headers"]
    jsonschema.validate(headers, described | {"additionalProperties": False})
