"""Wires one replica to Kafka and to its HTTP endpoints."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from threadpoolctl import threadpool_limits

from eigenstream_service import web
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Cluster
from eigenstream_service.observe.health import Health
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.partitions import partition_maker
from eigenstream_service.runtime.replica import Replica
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)


def serve(settings: RunSettings, stopping: threading.Event, alone: bool = False) -> bool:
    """Run until `stopping` is set or, with `until_caught_up`, until the topic has been read.

    With `alone`, it takes every partition and joins no group, as `until_caught_up` always does.
    Returns whether `fail_on_drift` was given and met an episode.
    """
    alone = alone or settings.until_caught_up
    metrics, health = Metrics(), Health()
    metrics.ready.set_function(lambda: health.ready() is None)
    # Whatever the BLAS and its variables: the last digits would depend on its threads.
    with threadpool_limits(1, "blas"), Cluster.connect(settings) as cluster:
        make_partition = partition_maker(settings, cluster)
        outputs = generations.prepare(settings, cluster)
        if settings.until_caught_up:
            generations.refuse_while_running(settings, cluster, "use --until-caught-up")
        with (
            generations.open_store(settings, cluster, outputs, make_partition) as (store, writer),
            web.serve(settings, cluster, metrics.registry, health) as (host, port),
        ):
            with metrics.timing("restore"):
                if not _despite_outages(partial(generations.resume, settings, cluster, store), health, stopping):
                    return False
            log.info("Started.", extra={"topic": settings.topic, "group": settings.group_id, "http": f"{host}:{port}"})
            replica = Replica(settings, cluster, outputs, store, writer, metrics, stopping, alone=alone)
            replica.run(health)
            return replica.drifted


def _despite_outages(attempt: Callable[[], None], health: Health, stopping: threading.Event) -> bool:
    """Try until it succeeds. False if told to stop first."""
    while not stopping.is_set():
        try:
            attempt()
        except UnavailableError as error:
            log.warning(f"Waiting: {error}")
            health.turn(str(error))
            stopping.wait(1)
        else:
            return True
    return False
