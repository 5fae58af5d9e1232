"""Naming the format of a record that was refused, with the flag or the producer's setting that would help."""

import re
from collections.abc import Callable
from typing import Any

import cramjam

from eigenstream_service.decode.formats.encodings import Otlp
from eigenstream_service.decode.formats.messagepack import msgpack_document
from eigenstream_service.decode.outcome import RefusalError
from eigenstream_service.records import Record

_HEAD_BYTES = 4096  # enough for a first line, and it bounds the time that the patterns take
_NUMBER = rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_NAME = rb"(?:[^\s,=\\\x00-\x1f]|\\.)++"
_LINE_END = rb"[ \r]*+(?:\n|\Z)"
_TELEGRAF = 'in Telegraf\'s Kafka output, set data_format = "json"'
_KAFKA_COMPRESSION = "Send plain values, and compress with the producer's compression.type."

# Formats that we do not read, by how their first bytes look.
_BY_PATTERN = (
    (
        rb"[A-Za-z_:][\w:]*+\{.*\} ++(?:%b|NaN|[-+]Inf)(?: \d++)?%b|# (?:HELP|TYPE) " % (_NUMBER, _LINE_END),
        f"Prometheus text: send the samples through prometheus-kafka-adapter, or {_TELEGRAF}.",
    ),
    (
        rb'%b(?:,%b=%b)*+ %b=(?:%b[iu]?|"|[tTfF])' % (_NAME, _NAME, _NAME, _NAME, _NUMBER),
        f"Influx line protocol: {_TELEGRAF}.",
    ),
    (
        rb"[\w.-]++:%b\|(?:c|g|ms|h|s|d)\b" % _NUMBER,
        f"StatsD: pass it through Telegraf's statsd input, and {_TELEGRAF}.",
    ),
    (rb"[A-Za-z][\w.;=-]*+ %b \d{9,13}%b" % (_NUMBER, _LINE_END), f"Graphite's plain text: {_TELEGRAF}."),
    (rb"PUTVAL ", "collectd's commands: in its write_kafka plugin, set Format JSON."),
    (
        rb"Struct\{",
        "Kafka Connect's structs as text: set the connector's value.converter to "
        "org.apache.kafka.connect.json.JsonConverter.",
    ),
    (rb"<\d{1,3}>", "syslog lines: have the shipper parse them and send JSON."),
    (rb"\s*+<[?A-Za-z]", "XML: have the producer send JSON."),
    (rb"[{\[]++\s*+'", "Python values as str() prints them: write them with json.dumps."),
    (rb"\{.*\}\r?\n\{", "several JSON lines in one message: send one record in each, or a JSON array of them."),
    (
        rb"(?:[\w .:/\"+-]*+[,;\t])++ ?%b(?:[,;\t][\w .:/\"+-]*+)*+%b|%b(?:[,;\t][\w .:/\"+-]*+)++%b"
        % (_NUMBER, _LINE_END, _NUMBER, _LINE_END),
        "lines of CSV: send JSON objects or arrays. `eigenstream produce FILE` does so for a CSV file.",
    ),
    (rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY", f"compressed. {_KAFKA_COMPRESSION}"),
    (
        rb"Obj\x01|\xc3\x01",
        "Avro that names no registry's schema: use a Schema Registry serializer, such as KafkaAvroSerializer.",
    ),
    (
        rb"\x03[\x00\x05].{6}[\x40-\x4f].[\x80-\xbf]",
        "framed for AWS Glue's registry: use a serializer and a registry with Confluent's API, or send JSON.",
    ),
    (rb"(?s)\x80[\x02-\x05][\x95}\](c]", "Python pickles, which are unsafe to open: write them with json.dumps."),
    (rb"\xac\xed\x00\x05", "serialized Java objects: set the producer's value.serializer to one for JSON or Avro."),
    (rb"\x93NUMPY", "NumPy files: send array.astype('<f4').tobytes(), and give --format f32."),
    (rb"ARROW1|PAR1|\xff{4}..\0\0\x10\0\0\0", "Arrow or Parquet: send rows as JSON, or as floats with --format f32."),
    (rb"\xd9\xd9\xf7|[\xa1-\xb7\xbf][\x61-\x77][A-Za-z_]", "CBOR: have the producer send JSON or MessagePack."),
)


def other_format(value: bytes, current: str) -> str | None:
    """A sentence or two on the format that `value` is in, if it is recognised and is not the `current` one."""
    if current not in ("json", "otlp") and _reads(Otlp().document, Record(0, 0, value)):
        return "The records are OpenTelemetry metrics: use --format otlp."
    if current != "msgpack" and type(_reads(msgpack_document, value)) in (dict, list):
        return "The records are MessagePack: use --format msgpack."
    unread = next((text for pattern, text in _BY_PATTERN if re.match(pattern, value[:_HEAD_BYTES])), None)
    if unread := unread or _by_structure(value):
        return f"The records are {unread}"
    if current != "protobuf" and len(_protobuf_fields(value)) > 0 and (len(value) % 4 or value[0] >> 3 == 1):
        return "The records look like Protobuf: give --format protobuf, --proto-descriptor and --proto-message."
    return None


def _by_structure(value: bytes) -> str | None:
    if int.from_bytes(value[:4], "little") == len(value) > 4 and value[-1] == 0:
        return "BSON: in MongoDB's source connector, set output.format.value=json."
    fields = _protobuf_fields(value)
    # A time in milliseconds, and metrics that each have a value in one of the fields 10 to 19.
    times, metrics = fields.get(1, []), [_protobuf_fields(metric) for metric in fields.get(2, [])]
    valued = any(10 <= number <= 19 for metric in metrics for number in metric)
    if valued and all(type(time) is int and time > 10**11 for time in times) and fields.keys() <= {1, 2, 3, 4, 5}:
        return (
            "binary Sparkplug B: have the bridge from MQTT decode it to JSON, "
            "as EMQX's rules do with spb_decode(payload)."
        )
    if fields.keys() == {1} and _reads(_has_scopes, fields[1][0]):
        return (
            "OpenTelemetry logs or traces: only metrics are read, so name the topic that the exporter sends those to."
        )
    if _protobuf_fields(_reads(_unsnappied, value)).keys() in ({1}, {1, 3}):
        return f"Prometheus remote writes: send the samples through prometheus-kafka-adapter, or {_TELEGRAF}."
    return None


def _has_scopes(resource: Any) -> bool:
    """Whether this is an OTLP resource with attributes, followed by its scopes."""
    fields = _protobuf_fields(resource)
    return 2 in fields and 1 in fields and b"service.name" in fields[1][0]


def _unsnappied(value: bytes) -> bytes:
    return bytes(cramjam.snappy.decompress_raw(value)) if cramjam.snappy.decompress_raw_len(value) < 1 << 24 else b""


def _protobuf_fields(value: Any) -> dict[int, list[Any]]:
    """The values of each field number, or nothing if `value` is no Protobuf message."""
    from google.protobuf import empty_pb2, message, unknown_fields

    fields: dict[int, list[Any]] = {}
    try:
        parsed = empty_pb2.Empty.FromString(value if type(value) is bytes else b"")
    except message.DecodeError:
        return fields
    unknown: Any = unknown_fields.UnknownFieldSet(parsed)
    for field in unknown:
        fields.setdefault(field.field_number, []).append(field.data)
    return fields


def _reads(reader: Callable[[Any], Any], value: Any) -> Any:
    try:
        return reader(value)
    except (RefusalError, TypeError, cramjam.DecompressionError):
        return None
