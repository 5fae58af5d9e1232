"""`eigenstream run` as a user starts it, watched through its metrics."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.service.cells import Cell
from benchmarks.service.schemas import register
from benchmarks.service.timing import Job, Run, Stopwatch
from tests.service.decode.mock_registry import MockRegistry
from tests.support.broker import unique_name
from tests.support.service import Service

_STALLED = 120
_SCRAPE_SECONDS = 0.16  # each scrape takes a little of the service's time


@contextmanager
def started(cell: Cell, bootstrap: str, topic: str, *flags: str) -> Iterator[Service]:
    """With the flags that the cell needs, and otherwise the defaults."""
    with ExitStack() as stack:
        if cell.form == "f32":
            flags += ("--format", "f32", "--n-features", str(cell.features))
        elif cell.form in ("avro", "avro-traced", "protobuf"):
            registry = stack.enter_context(MockRegistry())
            register(cell, registry, topic)
            flags += ("--format", cell.form.removesuffix("-traced"), "--schema-registry-url", registry.url)
        yield stack.enter_context(Service(bootstrap, topic, *cell.flags, *flags))


def afresh(topic: str) -> tuple[str, str]:
    """Flags for a new group with new outputs, which reads the topic from its start."""
    return "--output-prefix", unique_name(topic)


def run_ours(job: Job, *flags: str) -> Run:
    security = [part for key, value in job.security.items() for part in ("-X", f"{key}={value}")]
    with started(job.cell, job.bootstrap, job.topic, *afresh(job.topic), *security, *flags) as service:
        watch, deadline = Stopwatch(job), time.monotonic() + job.seconds + _STALLED
        service.wait_for(lambda: messages_read(service), "the first records")
        while not watch.note(*_read_and_cpu(text := service.get("/metrics")[1])):
            if time.monotonic() > deadline:
                raise TimeoutError("the service stalled")
            time.sleep(_SCRAPE_SECONDS)
        _check(service, job.cell)
    slow = _total(text, "eigenstream_slow_path_messages_total") / _read_and_cpu(text)[0]
    saved = _total(text, "eigenstream_checkpoint_bytes_total") / 1e6
    return watch.result(f"{' '.join(flags) or 'defaults'}; {slow:.2%} on the slow path; {saved:.1f} MB of checkpoints")


def messages_read(service: Service) -> int:
    return _read_and_cpu(service.get("/metrics")[1])[0]


def _read_and_cpu(metrics: str) -> tuple[int, float]:
    return int(_total(metrics, "eigenstream_messages_total")), _total(metrics, "process_cpu_seconds_total")


def _total(metrics: str, name: str) -> float:
    return sum(map(float, re.findall(rf"^{name}(?:{{\S*)? (\S+)$", metrics, re.MULTILINE)))


def cpu_seconds(service: Service) -> float:
    return service.metric("process_cpu_seconds_total")


def peak_megabytes(service: Service) -> float:
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _check(service: Service, cell: Cell) -> None:
    """It must have refused only the bad records, and published the planted features as the most important."""

    def strongest() -> list[int]:
        pattern = r'^eigenstream_feature_importance\{feature="\D*(\d+)"\} (\S+)$'
        shares = re.findall(pattern, service.get("/metrics")[1], re.MULTILINE)
        return [int(index) for index, _ in sorted(shares, key=lambda share: -float(share[1]))[:4]]

    service.wait_for(lambda: (top := strongest()) and max(top) < cell.planted, "the planted features", 20)
    refused = _total(service.get("/metrics")[1], "eigenstream_dead_letters_total")
    share = refused / messages_read(service)
    if not (0.005 < share < 0.02 if cell.form == "bad" else share == 0):
        raise RuntimeError(f"eigenstream refused {share:.2%} of the records of {cell.name}")
