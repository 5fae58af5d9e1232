"""`eigenstream reset`: discard the state and begin a new generation."""

import sys
from datetime import UTC, datetime
from functools import partial

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.runtime import generations
from eigenstream_service.settings.service import ResetSettings


def _confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was reset: answer y, or give --yes")


def _milliseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def execute(settings: ResetSettings) -> int:
    to = _milliseconds(settings.to) if isinstance(settings.to, datetime) else settings.to
    with Cluster.connect(settings) as cluster:
        outputs = generations.prepare(settings, cluster)
        generations.refuse_while_running(settings, cluster, "reset")
        if not settings.yes:
            _confirm(f"Discard all state in {settings.state_topic} and read {settings.topic} from {settings.to}?")
            generations.refuse_while_running(settings, cluster, "reset")
        # A reset loads no partition, so it needs neither the Schema Registry nor the reference.
        with generations.open_store(settings, cluster, outputs, partial(Partition, settings, None)) as (store, _):
            starts = generations.reset(settings, cluster, store, to)
    offsets = ", ".join(f"{number}: {offset}" for number, offset in sorted(starts.items()))
    print(f"Generation {store.generation} of {settings.prefix} starts at these offsets, by partition: {offsets}")
    return 0
