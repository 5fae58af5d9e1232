"""Rows written as each collector would write them. A row is (sender, seconds, {metric: value})."""

from datetime import UTC, datetime

import numpy as np

START = 1_798_000_000
SENSORS = ("T24", "T30", "T50", "P30", "Nf", "Nc", "phi", "BPR")


def engines(n=300, senders=3, seed=0, interval=10):
    """The first four sensors move together. Each sender has levels of its own."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(SENSORS))) + 50 * rng.normal(size=(senders, len(SENSORS)))[np.arange(n) % senders]
    X[:, :4] += rng.normal(size=(n, 1)) * [2, 1.5, 1, 3]
    return [
        (f"e{i % senders}", START + interval * (i // senders), dict(zip(SENSORS, row, strict=True)))
        for i, row in enumerate((X + 500).round(4).tolist())
    ]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def flat(rows):
    return [{"device": sender, "ts": time, **values} for sender, time, values in rows]


def long(rows):
    return [
        {"device": sender, "sensor": name, "value": value, "ts": time}
        for sender, time, values in rows
        for name, value in values.items()
    ]


def telegraf(rows):
    return [
        {"fields": {"value": value}, "name": name, "tags": {"host": sender, "region": sender[-1]}, "timestamp": time}
        for sender, time, values in rows
        for name, value in values.items()
    ]


def telegraf_batches(rows):
    single = telegraf(rows)
    return [{"metrics": single[start : start + 13]} for start in range(0, len(single), 13)]


def prometheus(rows):
    return [
        {
            "labels": {"__name__": name, "instance": sender, "job": "engines"},
            "name": name,
            "timestamp": iso(time),
            "value": repr(value),
        }
        for sender, time, values in rows
        for name, value in values.items()
    ]


def attributes(**pairs):
    return [{"key": key.replace("_", "."), "value": {"stringValue": value}} for key, value in pairs.items()]


def otlp_export(sender, metrics):
    resource = {"attributes": attributes(service_name="engines", host_name=sender)}
    return {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"scope": {"name": "x"}, "metrics": metrics}]}]}


def otlp(rows):
    def gauge(name, time, value):
        return {"name": name, "gauge": {"dataPoints": [{"timeUnixNano": str(int(time * 10**9)), "asDouble": value}]}}

    return [
        otlp_export(sender, [gauge(name, time, value) for name, value in values.items()])
        for sender, time, values in rows
    ]


def kepware(rows):
    return [
        {
            "timestamp": 1000 * time + 250,
            "gateway": sender,
            "values": [{"id": name, "v": value, "q": True, "t": 1000 * time} for name, value in values.items()],
        }
        for sender, time, values in rows
    ]


def senml(rows):
    packs = [[{"n": name, "u": "Cel", "v": value} for name, value in values.items()] for *_, values in rows]
    for pack, (sender, time, _) in zip(packs, rows, strict=True):
        pack[0] = {"bn": sender + ":", "bt": time, **pack[0]}
    return packs


def sparkplug(rows):
    return [
        {
            "topic": {"namespace": "spBv1.0", "edgeNodeId": sender, "type": "NDATA"},
            "payload": {
                "timestamp": 1000 * time,
                "metrics": [
                    {"name": name, "timestamp": 1000 * time, "dataType": "Double", "value": value}
                    for name, value in values.items()
                ],
                "seq": number % 256,
            },
        }
        for number, (sender, time, values) in enumerate(rows)
    ]


SHAPES = (telegraf, telegraf_batches, prometheus, otlp, kepware, senml, sparkplug)
