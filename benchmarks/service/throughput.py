"""Records a second, cell by cell, for each contender."""

import json
import os
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from multiprocessing import get_context
from pathlib import Path

from benchmarks.analyze import MALLOC
from benchmarks.service.cells import CELLS, Cell
from benchmarks.service.ours import run_ours
from benchmarks.service.peers import run_peer
from benchmarks.service.timing import WARM_UP, Job, Run
from benchmarks.service.topics import Topic, topic_for
from tests.support.broker import Broker
from tests.support.java_cluster import FAST_JVM
from tests.support.secured_cluster import USER, Identity, SecuredCluster

# The first guess at the service's rate, by which a topic is filled: the lesser of these.
_BYTES_A_SECOND, _VALUES_A_SECOND = 800e6, 200e6
_SPARE = 1.25

Contender = Callable[[Job], Run]


def throughput(broker: Broker, options: Namespace) -> None:
    """Time each cell, and add it to the results file as soon as it is done."""
    with ExitStack() as stack:
        contenders = {name: _contender(name, stack) for name in options.contenders}
        for cell in map(CELLS.__getitem__, options.cells):
            started, seconds = time.monotonic(), _schedule(cell, options)
            with _route(broker, cell) as (admin, bootstrap, security), topic_for(admin, cell) as topic:
                _first_fill(topic, options.seconds)
                job = Job(cell, bootstrap, topic.name, topic.records, options.seconds, security)
                if (longest := max(seconds.values())) > options.seconds:
                    topic.fill(_SPARE * _full_run(run_ours, topic, job).rate * (longest + WARM_UP))
                runs: dict[str, list[Run]] = {name: [] for name in seconds}
                # Contenders take turns, so that a slow spell of the machine falls on all of them.
                for _ in range(options.runs):
                    for name, own in runs.items():
                        least = 0.05 if name == "fetch" else 0.9 if seconds[name] > options.seconds else 2 / 3
                        own.append(_full_run(contenders[name], topic, replace(job, seconds=seconds[name]), least))
            _record(options.results, cell, runs)
            rates = (f"{name} {statistics.median(r.rate for r in runs[name]):,.0f}" for name in runs)
            print(f"{cell.name}: {', '.join(rates)} ({time.monotonic() - started:.0f} s)", flush=True)


def _schedule(cell: Cell, options: Namespace) -> dict[str, float]:
    """How long each contender is timed on this cell. The peers do nothing at intervals, so they need no long run."""
    ours = options.long_seconds if cell.headline else options.seconds
    seconds = {"eigenstream": ours, "confluent": options.seconds}
    if cell.plain:
        seconds |= {"drift-off": ours, "fetch": options.seconds / 2}
    if cell.headline or options.every_peer:
        seconds |= {"quix": options.seconds, "gram": options.seconds}
    if cell.form == "categories":  # The Gram sketch is as wide as the cell's features.
        seconds.pop("gram", None)
    return {name: seconds[name] for name in options.contenders if name in seconds}


def _first_fill(topic: Topic, seconds: float) -> None:
    rate = min(_BYTES_A_SECOND / topic.record_bytes, _VALUES_A_SECOND / topic.cell.features)
    # Batches of one record take long to write.
    topic.fill((rate / 2 if topic.cell.batch_records == 1 else _SPARE * rate) * (seconds + WARM_UP))


def _contender(name: str, stack: ExitStack) -> Contender:
    if name == "eigenstream":
        return run_ours
    if name == "drift-off":
        return lambda job: run_ours(job, "--drift", "off")
    # One process per peer serves all its runs, and sleeps while the others are timed.
    process = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
    os.environ.update(MALLOC)
    process.submit(int).result()
    for variable in MALLOC:
        del os.environ[variable]
    return lambda job: process.submit(run_peer, name, job).result()


def _full_run(contender: Contender, topic: Topic, job: Job, least: float = 2 / 3) -> Run:
    """A run that lasted less than this share of its time does not count: the topic grows and it is made again."""
    while (run := contender(replace(job, records=topic.records))).seconds < job.seconds * least:
        topic.fill(max(1.5 * topic.records, _SPARE * run.rate * (job.seconds + WARM_UP) * least))
    return run


@contextmanager
def _route(broker: Broker, cell: Cell) -> Iterator[tuple[Broker, str, dict[str, str]]]:
    """The broker to fill, and the address and client settings by which the contenders read from it."""
    if not cell.tls:
        yield broker, broker.bootstrap, {}
        return
    with tempfile.TemporaryDirectory() as name, SecuredCluster(Path(name), jvm=FAST_JVM) as cluster:
        client, certificate, key = Identity(USER, cluster.authority), Path(name, "c.pem"), Path(name, "k.pem")
        certificate.write_text(client.certificate_pem)
        key.write_text(client.key_pem())
        cluster.allow("topic", "*", "all")
        cluster.allow("group", "*", "all")
        security = {
            "security.protocol": "ssl",
            "ssl.ca.location": str(cluster.ca_file),
            "ssl.certificate.location": str(certificate),
            "ssl.key.location": str(key),
        }
        yield cluster, cluster.address("SSL"), security


def _record(path: Path, cell: Cell, runs: dict[str, list[Run]]) -> None:
    results = json.loads(path.read_text()) if path.exists() else {}
    results[cell.name] = {name: [_rounded(run) for run in own] for name, own in runs.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


def _rounded(run: Run) -> dict[str, object]:
    return {key: value if key == "setup" else round(value, 1) for key, value in asdict(run).items()}
