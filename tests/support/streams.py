"""Made-up streams with a known answer, and the service run on them inside the test's process."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from eigenstream_service.runtime import serve
from eigenstream_service.settings.service import RunSettings
from tests.support.waiting import wait_for

QUICK = {"publish_interval": "100ms", "snapshot_interval": "200ms", "checkpoint_interval": "200ms"}
QUICK_FLAGS = [part for name, value in QUICK.items() for part in (f"--{name.replace('_', '-')}", value)]
# Drift is scored in 32-bit floats.
SINGLE_PRECISION = 1e-5
QUICK_GROUP = ["heartbeat.interval.ms=100", "metadata.max.age.ms=300"]
SHORT_SESSION = ["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"]


def planted(n, m, seed=0, groups=3, size=10):
    """(n, m) rows in wild units, and the columns of the groups that correlate at 0.8."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n, m))
    columns = rng.choice(m, (groups, size), replace=False)
    for group in columns:
        rows[:, group] = np.sqrt(0.8) * rng.standard_normal((n, 1)) + np.sqrt(0.2) * rows[:, group]
    return (rows + rng.uniform(-5, 5, m)) * 10.0 ** rng.uniform(-4, 4, m), columns.ravel()


def objects(rows):
    return [json.dumps({f"x{j}": value for j, value in enumerate(row)}) for row in rows.tolist()]


def sample(n, seed=0):
    return objects(planted(n, 8, seed, groups=1, size=3)[0])


def spread(broker, topic, values, partitions):
    for partition in range(partitions):
        broker.send(topic, values[partition::partitions], partition)


def results(broker, topic):
    return [json.loads(record.value) for record in broker.read(topic)]


def keyed(broker, topic):
    """The latest message of each key that has not been deleted."""
    values = {record.key.decode(): record.value for record in broker.read(topic)}
    return {key: json.loads(value) for key, value in values.items() if value is not None}


def latest(broker, topic, records):
    """The last result, if it covers exactly that many records."""
    found = results(broker, topic)
    return found[-1] if found and found[-1]["records"] == records else None


def settings_for(broker, topic, **settings):
    return RunSettings(bootstrap_server=broker.bootstrap, topic=topic, **{"http_address": "127.0.0.1:0"} | settings)


def catch_up(broker, topic, **settings):
    """Run with --until-caught-up, and return the last importance and PCA messages."""
    chosen = settings_for(broker, topic, until_caught_up=True, **settings)
    serve(chosen, threading.Event())
    return results(broker, chosen.importance_topic)[-1], results(broker, chosen.pca_topic)[-1]


@contextmanager
def running(broker, topic, **settings):
    """A replica on a thread. Yields a `wait_for` that raises whatever stops the replica."""
    stopping = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        replica = pool.submit(serve, settings_for(broker, topic, **QUICK | settings), stopping)
        try:
            yield lambda condition: wait_for(lambda: replica.result() if replica.done() else condition())
        finally:
            stopping.set()
        replica.result()


def assert_same_numbers(result, expected, tolerance=1e-9):
    """Two messages agree in all but the time, the generation and the axes' signs."""
    assert result.keys() == expected.keys()
    for name in expected.keys() - {"timestamp", "generation"}:
        ours, theirs = result[name], expected[name]
        if name == "components" and theirs:
            signs = np.sign(np.sum(np.multiply(ours, theirs), axis=1, keepdims=True))
            np.testing.assert_allclose(signs * ours, theirs, rtol=0, atol=1e-9)
        else:
            _assert_close(ours, theirs, name, SINGLE_PRECISION if name == "drift" else tolerance)


def _assert_close(ours, theirs, path, tolerance):
    if isinstance(theirs, dict | list):
        assert type(ours) is type(theirs), path
        assert len(ours) == len(theirs), path
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            _assert_close(ours[key], theirs[key], f"{path}.{key}", tolerance)
    elif isinstance(theirs, float):
        assert math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance / 1000), (path, ours, theirs)
    else:
        assert ours == theirs, (path, ours, theirs)
