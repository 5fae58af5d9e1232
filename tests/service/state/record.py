"""Records stored state for the tests, by running a release on a real broker. A stored file is never written again.

    uv run python -m tests.service.state.record tests/service/state/format-2

Each file is gzipped MessagePack: a run's `flags`, the live records of its `state` topic and its last results; then
`more` records for every partition, and the results `later`, once it had read those too. `--source` names the checkout
of an earlier release, which gets only the cases that it has flags for.
"""

import argparse
import gzip
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from tests.support.broker import unique_name
from tests.support.launch import start_broker
from tests.support.service import command_of
from tests.support.streams import keyed, results

START_MS = 1_700_000_000_000


class Case(NamedTuple):
    """`runs` holds, for each run, the values that each partition gains before it."""

    flags: str
    runs: list[list[list]]
    more: list


def rows(n, m, seed):
    """The first half of the columns moves together. Two decimals keep the files small."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, m))
    values[:, : m // 2] += 1.5 * rng.standard_normal((n, 1))
    return (values + np.arange(m) % 7).round(2)


def objects(values, order=None):
    return [{f"x{j}": row[j] for j in order or range(len(row))} for row in values.tolist()]


def first_release():
    def with_map(values, first):
        return [each | {"by_user": {f"u{first + n}": 1.0 + n % 3}} for n, each in enumerate(objects(values))]

    weighted = [each | {"w": 1 + n % 3, "other": n % 5} for n, each in enumerate(objects(rows(330, 7, 1)))]
    for each in weighted[::9]:
        each["x2"] = -999
    for each in weighted[::11]:
        del each["x3"]
    shifted = rows(600, 6, 2) + 4 * (np.arange(6) == 4)
    backwards = list(range(259, -1, -1))
    return {
        "map-by-id": Case("", [[with_map(rows(400, 4, 3), 0)]], with_map(rows(40, 4, 4), 1000)),
        "undecided-width": Case("", [[[[1, 2], [1.5, 2.5, 3.5]]]], rows(30, 3, 5).tolist()),
        "undecided-null": Case("", [[[{"x0": None, "x1": 1.0}, {"x1": 2.5, "x2": 0.5}]]], objects(rows(30, 3, 6))),
        "drift-baseline": Case("", [[objects(rows(400, 6, 10 + run))] for run in range(8)], objects(shifted)),
        "shrinking-reordered": Case(
            "--sketch-size 8 --block-size 32",
            [[objects(rows(200, 260, 7)), objects(rows(170, 260, 8), backwards)]],
            objects(rows(34, 260, 9)),
        ),
        "every-setting": Case(
            "--include x* --exclude x6 --weight-field w --missing zero --missing-value=-999 --sketch-size 4 "
            "--block-size 32 --scaling center --half-life 1h --spike-limit 50",
            [[weighted[:150], weighted[150:300]]],
            weighted[300:],
        ),
        "named-features": Case(
            "--features x2,x0,x1 --missing reject",
            [[[*objects(rows(60, 4, 20)), {"x0": 1}], objects(rows(50, 3, 21))]],
            objects(rows(10, 3, 22)),
        ),
    }


def second_release():
    def fleet(values):
        return [
            each | {"device": f"d{n % 4}", "x5": each["x5"] + 9 * (n % 4)} for n, each in enumerate(objects(values))
        ]

    def metrics(values, first):
        return [
            {"device": f"d{n % 2}", "sensor": name, "value": value, "ts": START_MS + 1000 * (first + n // 2)}
            for n, each in enumerate(objects(values))
            for name, value in each.items()
        ]

    def labelled(values):
        return [
            each | {"label": "high" if each["x4"] > 4 else "low", "colour": ("red", "green", "blue")[n % 3]}
            for n, each in enumerate(objects(values))
        ]

    faulty = np.vstack([rows(2500, 6, 30), rows(300, 6, 31) + 6 * (np.arange(6) == 4)])
    joined = metrics(rows(240, 4, 34), 0)
    return {
        "open-episode": Case("", [[objects(faulty)]], objects(rows(600, 6, 32))),
        "by-device": Case("--by device", [[fleet(rows(600, 6, 33)), fleet(rows(200, 6, 35))]], fleet(rows(40, 6, 36))),
        "joined-metrics": Case(
            "--by device --metric-field sensor --value-field value --time-field ts", [[joined[:802]]], joined[802:]
        ),
        "target": Case(
            "--target label --categorical colour", [[labelled(rows(500, 6, 37))]], labelled(rows(40, 6, 38))
        ),
    }


def record(broker, case, source):
    partitions = len(case.runs[0])
    topic = broker.create_topic(partitions, {"retention.ms": -1}, unique_name("stored"))
    flags = ["--topic", topic, *case.flags.split()]
    sent = 0

    def stamped(values):
        nonlocal sent
        sent += len(values)
        return [(START_MS + 1000 * n, json.dumps(value).encode()) for n, value in enumerate(values, sent - len(values))]

    def run(records_by_partition):
        producer = broker.producer()
        for partition, records in enumerate(records_by_partition):
            for timestamp, value in records:
                producer.produce(topic, value, partition=partition, timestamp=timestamp)
        assert producer.flush(60) == 0
        command, env = command_of(source)
        command += ["run", "--bootstrap-server", broker.bootstrap, "--http-address", "127.0.0.1:0", *flags]
        subprocess.run([*command, "--until-caught-up", "--log-level", "error"], env=env, check=True)
        last = {name: results(broker, f"{topic}.{name}")[-1] for name in ("importance", "pca")}
        return last | {name: keyed(broker, f"{topic}.{name}") for name in ("drift", "keys")}

    for values in case.runs:
        stored = run([stamped(each) for each in values])
    live = {each.key: each.value for each in broker.read(f"{topic}.state")}
    stored |= {"flags": flags, "state": [(key, value) for key, value in live.items() if value is not None]}
    stored["more"] = stamped(case.more)
    return stored | {"later": run([stored["more"]] * partitions)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--source", type=Path, help="a checkout of release 0.1.0; by default, this code")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    with start_broker() as broker:
        for name, case in (first_release() | ({} if arguments.source else second_release())).items():
            if not (path := arguments.folder / f"{name}.msgpack.gz").exists():
                path.write_bytes(gzip.compress(msgspec.msgpack.encode(record(broker, case, arguments.source))))
                print(f"{path}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
