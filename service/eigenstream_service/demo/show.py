"""Run the producer and the service side by side, and tell the story in the terminal."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

from rich.console import Console
from rich.text import Text

from eigenstream_service import runtime
from eigenstream_service.demo.broker import CLIENT_OPTION, embedded_broker
from eigenstream_service.demo.producer import produce
from eigenstream_service.demo.sample import PAST_RECORDS, TOPIC, Fleet
from eigenstream_service.errors import UserError
from eigenstream_service.feed.follower import Follower
from eigenstream_service.kafka import Cluster
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.settings.viewing import DemoSettings, HttpSettings
from eigenstream_service.terminal.live import show_live
from eigenstream_service.terminal.report import report, summary
from eigenstream_service.warmup import warm_up
from eigenstream_service.web.server import listen

# Short times, so that the ranking and the charts follow the story within seconds.
_OPTIONS = {"by": ["machine"], "half_life": "10s", "snapshot_interval": "1s"}
_REPORT_SECONDS = 15


def run(settings: DemoSettings, until_stopped: Callable[[], threading.Event]) -> None:
    """`until_stopped` is called as the story begins, and gives the event that ends it."""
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
        with console.status("Starting. The first time, compiling takes some seconds."):
            _compile(service)
        stopping = until_stopped()
        with (
            Cluster.connect(service) as cluster,
            closing(Follower(cluster, service)) as follower,
            ThreadPoolExecutor(2, "demo") as pool,
        ):
            cluster.ensure_topic(TOPIC, 4, {})
            # However slow the start, the bearing lasts until there is a ranking to watch.
            fleet = Fleet(ageing=lambda: follower.feed.results.importance is not None)
            # Alone, since this broker would keep a consumer group waiting for three seconds.
            serve = partial(runtime.serve, service, stopping, alone=True)
            tasks = serve, partial(produce, cluster, fleet, stopping)
            jobs: list[Future[object]] = [pool.submit(task) for task in tasks]
            for job in jobs:
                job.add_done_callback(lambda _: stopping.set())
            try:
                story = partial(_story, fleet)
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
    """Compile the kernels before any record waits for them.

    Drift's are about half of the work, so a second process leaves them in the cache meanwhile.
    """
    fleet = Fleet()
    values = [fleet.message(0) for _ in range(PAST_RECORDS)]
    command = [sys.executable, "-P", "-c", "from eigenstream.drift import compile_kernels; compile_kernels()"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL):
        warm_up(settings.model_copy(update={"drift": "off"}), values)
    warm_up(settings, values)


def _story(fleet: Fleet) -> Text:
    return Text(fleet.story(), "italic")


def _free_address(console: Console, host: str, port: int) -> tuple[str, int]:
    try:
        listener = listen(host, port)
    except UserError:
        listener = listen(host, 0)
        console.print(f"Port {port} is taken, so the dashboard is on another.")
    with listener:
        return host, listener.getsockname()[1]


def _print_reports(console: Console, follower: Follower, stopping: threading.Event, story: Callable[[], Text]) -> None:
    """For a pipe or a log: a report now and then, and at once when the alarm goes on or off."""
    due, was_alarmed = 0.0, False
    while not stopping.is_set():
        news, results = follower.step(), follower.feed.results
        if not (news and results.importance and results.importance.status == "ok"):
            continue
        alarmed = results.alarm() is not None
        if time.monotonic() >= due or alarmed != was_alarmed:
            console.print(Text(), story(), summary(results.importance), Text(), report(results, top=10), sep="\n")
            due = time.monotonic() + _REPORT_SECONDS
        was_alarmed = alarmed
