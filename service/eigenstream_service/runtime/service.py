"""Wires one replica to Kafka and to its HTTP endpoints."""

import logging
import threading

from threadpoolctl import threadpool_limits

from eigenstream_service import web
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Cluster
from eigenstream_service.observe.health import Health
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.links import Links, open_links
from eigenstream_service.runtime.replica import Replica
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)


def serve(settings: RunSettings, stopping: threading.Event) -> None:
    """Run until `stopping` is set or, with `until_caught_up`, until the topic has been read."""
    metrics, health = Metrics(), Health()
    metrics.ready.set_function(lambda: health.ready() is None)
    with (
        # Whatever the BLAS and its variables: the last digits would depend on its threads.
        threadpool_limits(1, "blas"),
        Cluster.connect(settings) as cluster,
        open_links(settings, cluster, metrics) as links,
    ):
        if settings.until_caught_up:
            generations.refuse_while_running(links, "use --until-caught-up")
        with web.serve(settings, cluster, metrics.registry, health) as (host, port):
            if not _read_state(links, health, stopping):
                return
            log.info("Started.", extra={"topic": settings.topic, "group": settings.group_id, "http": f"{host}:{port}"})
            Replica(links, health, stopping).run()


def _read_state(links: Links, health: Health, stopping: threading.Event) -> bool:
    """Wait out an outage. False if told to stop first."""
    while not stopping.is_set():
        try:
            with links.metrics.timing("restore"):
                generations.resume(links)
        except UnavailableError as error:
            log.warning(f"Waiting: {error}")
            health.turn(str(error))
            stopping.wait(1)
        else:
            return True
    return False
