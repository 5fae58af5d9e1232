"""Run the producer and the service side by side, and tell the story in the terminal."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from rich.console import Console
from rich.text import Text

from eigenstream_service import runtime
from eigenstream_service.demo.broker import CLIENT_OPTION, embedded_broker
from eigenstream_service.demo.producer import produce
from eigenstream_service.demo.sample import TOPIC, Machine
from eigenstream_service.errors import UserError
from eigenstream_service.feed.follower import Follower
from eigenstream_service.kafka import Cluster
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.settings.viewing import DemoSettings, HttpSettings
from eigenstream_service.terminal.live import show_live
from eigenstream_service.terminal.report import report
from eigenstream_service.web.server import listen

# Short times, so that the ranking and the alarm follow the story within seconds.
_OPTIONS = {"half_life": "10s", "snapshot_interval": "2s", "n_selected": 8}
_REPORT_SECONDS = 15


def run(settings: DemoSettings, stopping: threading.Event) -> None:
    console = Console(highlight=False, markup=False)
    with embedded_broker() as bootstrap:
        host, port = _free_address(console, *settings.http_address)
        service = RunSettings.model_validate(
            {"bootstrap_server": bootstrap, "topic": TOPIC, "client_option": [CLIENT_OPTION], **_OPTIONS}
            | settings.model_dump(include=set(HttpSettings.model_fields))
            | {"http_address": (host, port)}
        )
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        links = Text.assemble("Dashboard: ", (address, "bold underline"), (f"   Broker: {bootstrap}", "dim"))
        with (
            Cluster.connect(service) as cluster,
            closing(Follower(cluster, service)) as follower,
            ThreadPoolExecutor(3, "demo") as pool,
        ):
            cluster.ensure_topic(TOPIC, 4, {})
            # However slow the start, the bearing lasts until there is a baseline to drift from.
            machine = Machine(ageing=lambda: bool(follower.board.drift_scores))
            jobs = [pool.submit(runtime.serve, service, stopping), pool.submit(produce, cluster, machine, stopping)]
            pool.submit(_compile, service)
            for job in jobs:
                job.add_done_callback(lambda _: stopping.set())
            try:
                story = partial(_story, machine)
                if console.is_interactive:
                    show_live(console, follower, TOPIC, stopping, lambda: [links, story()])
                else:
                    console.print(links, soft_wrap=True)
                    _print_reports(console, follower, stopping, story)
            finally:
                stopping.set()
        for job in jobs:
            job.result()


def _compile(settings: RunSettings) -> None:
    """On a first start, compile the kernels during the three seconds that the broker takes over the join."""
    machine, partition = Machine(), Partition(settings)
    batch = Batch.of([Record(offset, 0, machine.message(0)) for offset in range(32)])
    partition.read(batch)
    partition.view()


def _story(machine: Machine) -> Text:
    return Text(machine.story(), "italic")


def _free_address(console: Console, host: str, port: int) -> tuple[str, int]:
    try:
        listener = listen(host, port)
    except UserError:
        listener = listen(host, 0)
        console.print(f"Port {port} is taken, so the dashboard is on another.")
    with listener:
        return host, listener.getsockname()[1]


def _print_reports(console: Console, follower: Follower, stopping: threading.Event, story: Callable[[], Text]) -> None:
    """For a pipe or a log: a report now and then, and at once when the alarm goes on."""
    board, due, was_alarmed = follower.board, 0.0, False
    while not stopping.is_set():
        if not follower.step() or not board.importance or board.importance.status != "ok":
            continue
        alarmed = bool(board.pca and board.pca.drift and board.pca.drift.alarm)
        if time.monotonic() >= due or alarmed > was_alarmed:
            console.print(Text(), story(), report(board.importance, board.pca, top=10), sep="\n")
            due = time.monotonic() + _REPORT_SECONDS
        was_alarmed = alarmed
