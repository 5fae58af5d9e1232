"""Seeded streams of JSON records in every shape and spelling, some of them damaged."""

import base64
import json
import struct

KEYS = [
    *("a", "b", "c", "a.b", "x y", "", "é", "温度", "\ud800", 'q"\\', "\n", "0", "f0", "f1", "w", "weight"),
    *("id", "userId", "ts", "label", "features", "schema", "payload", "before", "after", "op"),
    *("long", "double", "$date", "$numberLong", "indices", "values", "size", "__deleted", "source", "data"),
    "a_name_that_is_longer_than_one_vector_of_thirty_two_bytes",
]
ODD_NUMBERS = """0 -0 -0.0 0e0 1E5 1e+5 1e-5 -999 -999.0 1e100 1.0000001e100 1e-300 1e-320 1e400 -1e400 0.1 1e22 1e23
    9007199254740993 9007199254740992.5 18446744073709551615 9999999999999999999 0.000123456789012345678
    123456789012345678901234567890123456789 1.0000000000000000000000000001 1e00000000005 NaN Infinity -Infinity
    11111111111111111111111111111e5 01 1. .5 +1 - 1e 1e+ 0x10 1_0 --1 1.2.3 -NaN nan true false null""".split()  # noqa: SIM905
TEXTS = [
    *("", "NA", "y", "n", "-", " ", "India", "Infinity", "10.0.0.1", "2024-01-01", "12 Main St", "+1 555 0100"),
    *(" 4", "4 ", "007", "é", "tab\there", "\\", "x" * 70, "1" * 40, "1 e5"),
    *("true", "2025-01-31T09:30:00Z", '{"a": 1}', '{ "b": "x"}', '{"a": 1', '{"a":1},"c":{"b":2}', "{x}"),
]
ESCAPED = [r'"\u0031"', r'"1\u0030"', r'"In\u0066inity"', r'"\u00e9"', r'"\x"', r'"\u12"', r'"\/"', '"raw\ttab"']
FLAGS = [
    {},
    {},
    {"missing": "zero"},
    {"missing": "reject"},
    {"missing_value": -999},
    {"weight_field": "w"},
    {"features": ["a", "b", "id"]},
    {"include": ["a*", "f*", "id"]},
    {"exclude": ["b", "c.*", "f1"]},
    {"n_features": 3, "weight_field": "f2"},
    {"by": ["b"], "categorical": ["c*"], "keep": ["meta"]},
    {"where": ["b=some text", "b=0"], "by": ["op"]},
    {"time_field": "a", "target": "w"},
    {"target": "w", "missing": "reject"},
    {"target": "b", "missing_value": 0},
]
CONNECT_SCHEMA = (
    '{"type":"struct","fields":[{"field":"a","name":"io.debezium.time.MicroTime"},'
    '{"field":"w","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}],"version":1}'
)


class Text(str):
    """JSON that is already written."""


class InString:
    def __init__(self, document):
        self.document = document


def number(rng):
    x = rng.gauss(0, 1) * 10 ** rng.randint(-6, 9)
    any_double = struct.unpack("d", rng.randbytes(8))[0]
    forms = [repr(x), f"{x:.4f}", f"{abs(x):.2f}", f"{x:.18e}", str(int(x)), f"{x:g}", f"{abs(x):.12f}"]
    return repr(any_double) if abs(any_double) < 1e100 and rng.random() < 0.1 else rng.choice(forms)


def scalar(rng, usual, oddness):
    if rng.random() >= oddness:
        if usual == "base64":
            return base64.b64encode(rng.randbytes(rng.randint(0, 7))).decode()
        if usual == "index":
            return rng.randrange(12)
        return {"number": Text(number(rng)), "quoted": number(rng), "text": "some text", "null": None}[usual]
    return rng.choice(
        [Text(rng.choice(ODD_NUMBERS)), rng.choice(ODD_NUMBERS), rng.choice(TEXTS), Text(rng.choice(ESCAPED)), None]
    )


def layout(rng, depth=0):
    if depth and (depth > 2 or rng.random() < 0.8):
        return rng.choice(["number"] * 7 + ["quoted", "text", "null", "base64"])
    if depth and rng.random() < 0.3:
        return {rng.choice(["long", "double", "$date", "$days"]): layout(rng, depth + 1)}
    if rng.random() < 0.1:
        return {"indices": ["index"] * 3, "values": ["number"] * 3} | rng.choice(
            [{}, {"size": "number"}, {"a": "number"}]
        )
    if rng.random() < 0.3:
        return [layout(rng, depth + 1) for _ in range(3)]
    keys = rng.sample(KEYS, rng.randint(1, 6)) + (["a", "w"] if depth == 0 else [])
    return {key: layout(rng, depth + 1) for key in keys}


def fill(rng, shape, oddness):
    """Objects are tuples of pairs, so that a key can repeat."""
    if rng.random() < oddness / 8:
        shape = layout(rng, rng.randint(0, 2))
    if isinstance(shape, str):
        return scalar(rng, shape, oddness)
    if isinstance(shape, InString):
        return InString(fill(rng, shape.document, oddness))
    if isinstance(shape, list):
        items = [fill(rng, item, oddness) for item in shape]
        return (items * 2)[: rng.randint(0, 5)] if rng.random() < oddness else items
    pairs = [(key, fill(rng, item, oddness)) for key, item in shape.items() if rng.random() > oddness]
    if pairs and rng.random() < oddness / 2:
        pairs.append((rng.choice(pairs)[0], scalar(rng, "number", 0.5)))
    if rng.random() < 2 * oddness:
        rng.shuffle(pairs)
    return tuple(pairs)


def write(value, space, ascii_only):
    if isinstance(value, InString):
        return json.dumps(write(value.document, space, ascii_only), ensure_ascii=ascii_only)
    if isinstance(value, tuple):
        pairs = (f"{write(k, space, ascii_only)}{space[2:]}:{space}{write(v, space, ascii_only)}" for k, v in value)
        return "{" + space[1:] + f"{space[2:]},{space}".join(pairs) + space[1:] + "}"
    if isinstance(value, list):
        return "[" + space[1:] + f",{space}".join(write(item, space, ascii_only) for item in value) + space[1:] + "]"
    return value if isinstance(value, Text) else json.dumps(value, ensure_ascii=ascii_only)


def wrapped_layout(rng):
    shape = layout(rng)
    if rng.random() < 0.15:
        shape = rng.choice(
            [{"data": InString(shape), "b": "text"}, InString(shape), {"c": InString(shape), "a": "number"}]
        )
    if rng.random() < 0.3:
        shape = {"features": shape, rng.choice(["weight", "w"]): "number", "meta": layout(rng, 1)}
    if rng.random() < 0.2:
        return [shape] * rng.randint(1, 3)
    if rng.random() < 0.2:
        return {"before": rng.choice(["null", shape]), "after": shape, "source": layout(rng), "op": "text"}
    return shape


def damage(rng, value):
    at = rng.randrange(len(value) + 1)
    junk = rng.choice([b"", b"", bytes([rng.choice(b'{}[]",:\\ 0e.-\x00\x0b\xff')]), value[at // 2 : at]])
    return rng.choice([value[:at], value[:at] + junk + value[at + rng.randint(0, 2) :]])


def stream(rng, length):
    """Messages from a few producers, and the flags to read them with."""
    producers = [
        (wrapped_layout(rng), rng.choice(["", "", " ", "\n\t "]), rng.random() < 0.5, rng.random())
        for _ in range(rng.randint(1, 3))
    ]
    oddness = rng.choice([0.01, 0.05, 0.2])
    messages = []
    for _ in range(length):
        shape, space, ascii_only, wrapping = rng.choice(producers)
        document = fill(rng, shape, oddness)
        if wrapping < 0.15:
            document = (("schema", Text(CONNECT_SCHEMA)), ("payload", document))[:: 1 if ascii_only else -1]
        value = write(document, space, ascii_only).encode(errors="backslashreplace")
        if wrapping > 0.85:
            value = rng.choice([b"\x00" + rng.randbytes(4), b"\x01" + rng.randbytes(16)]) + value
        messages.append(None if rng.random() < 0.01 else damage(rng, value) if rng.random() < oddness else value)
    return messages, rng.choice(FLAGS)
