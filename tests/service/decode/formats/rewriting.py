"""Comparing an encoding's two readers: the text that its kernel writes, and its general documents."""

import json
import re
import struct

from eigenstream_service.decode.formats.encodings import open_encoding
from eigenstream_service.decode.outcome import RefusalError
from eigenstream_service.records import Batch
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.harness import as_record

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|\x02.{8}', re.DOTALL)


def encoding_of(registry=None, **flags):
    return open_encoding(InputSettings(**flags), registry)


def documents(messages, registry=None, **flags):
    """The documents, after checking that the kernel takes every message and gives the same."""
    encoding = encoding_of(registry, **flags)
    found = [encoding.document(as_record(message, 0)) for message in messages]
    assert count_rewritten(encoding, messages) == len(messages)
    return found


def count_rewritten(encoding, messages):
    """Whatever the kernel takes must be what the general reader makes of it."""
    batch, count = Batch.of([as_record(message, offset) for offset, message in enumerate(messages)]), 0
    for index in range(len(batch)):
        text = encoding.json_text(batch, index)
        written = text.data[text.starts[index] : text.ends[index]].tobytes()
        if written and text.raw_floats:
            plain = _TOKEN.sub(_printed, written).decode()
            try:
                rewritten = json.loads(plain, strict=False, object_pairs_hook=_without_repeats)
            except KeyError:  # which the JSON kernel finds too
                continue
            assert _canonical(rewritten) == _canonical(encoding.document(batch.record(index))), batch.value(index)
            count += 1
    return count


def refusal(message, registry=None, **flags):
    encoding = encoding_of(registry, **flags)
    assert count_rewritten(encoding, [message]) == 0
    try:
        encoding.document(as_record(message, 0))
    except RefusalError as error:
        return error.reason.value
    return None


def _printed(token):
    return token[0] if token[0][0] != 2 else repr(struct.unpack("<d", token[0][1:])[0]).encode()


def _without_repeats(pairs):
    if len(dict(pairs)) < len(pairs):
        raise KeyError
    return dict(pairs)


def _canonical(document):
    return json.dumps(document, sort_keys=True)
