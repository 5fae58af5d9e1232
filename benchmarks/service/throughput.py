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

_FIRST_GUESS_BYTES_A_SECOND = 500e6


def throughput(broker: Broker, options: Namespace) -> None:
    """Time each cell, and add it to the results file as soon as it is done."""
    with ExitStack() as stack:
        contenders = {name: _contender(name, stack) for name in options.contenders}
        for cell in map(CELLS.__getitem__, options.cells):
            started = time.monotonic()
            with _route(broker, cell) as (admin, bootstrap, security), topic_for(admin, cell) as topic:
                topic.fill(_FIRST_GUESS_BYTES_A_SECOND * (options.seconds + WARM_UP) / topic.record_bytes)
                runs: dict[str, list[Run]] = {name: [] for name in contenders}
                # Contenders take turns, so that a slow spell of the machine falls on all of them.
                for _ in range(options.runs):
                    for name, contender in contenders.items():
                        runs[name].append(_full_run(contender, topic, bootstrap, security, options.seconds))
            _record(options.results, cell, runs)
            rates = (f"{name} {statistics.median(r.rate for r in runs[name]):,.0f}" for name in runs)
            print(f"{cell.name}: {', '.join(rates)} ({time.monotonic() - started:.0f} s)", flush=True)


def _contender(name: str, stack: ExitStack) -> Callable[[Job], Run]:
    if name == "eigenstream":
        return run_ours
    # One process per peer serves all its runs, and sleeps while the others are timed.
    process = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
    os.environ.update(MALLOC)
    process.submit(int).result()
    for variable in MALLOC:
        del os.environ[variable]
    return lambda job: process.submit(run_peer, name, job).result()


def _full_run(
    contender: Callable[[Job], Run], topic: Topic, bootstrap: str, security: dict[str, str], seconds: float
) -> Run:
    """A run that the topic was too short for does not count: the topic grows and it is made again."""
    while True:
        run = contender(Job(topic.cell, bootstrap, topic.name, topic.records, seconds, security))
        if run.seconds >= seconds * 2 / 3:
            return run
        topic.fill(max(1.3 * topic.records, run.rate * (seconds + 2 * WARM_UP)))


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
    results.setdefault(cell.name, {}).update(
        {name: {"rates": [round(run.rate) for run in own], "setup": own[0].setup} for name, own in runs.items()}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")
