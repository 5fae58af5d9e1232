"""`eigenstream reset`: discard the state and begin a new generation."""

import sys
from datetime import UTC, datetime

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.links import open_links
from eigenstream_service.settings.service import ResetSettings


def _confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was reset: answer y, or give --yes")


def _milliseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def execute(settings: ResetSettings) -> int:
    with Cluster.connect(settings) as cluster, open_links(settings, cluster, Metrics()) as links:
        generations.refuse_while_running(links, "reset")
        if not settings.yes:
            _confirm(f"Discard all state in {settings.state_topic} and read {settings.topic} from {settings.to}?")
            generations.refuse_while_running(links, "reset")
        generation = generations.next_generation(links)
        to = _milliseconds(settings.to) if isinstance(settings.to, datetime) else settings.to
        starts = generations.reset(links, generation, to)
    offsets = ", ".join(f"{number}: {offset}" for number, offset in sorted(starts.items()))
    print(f"Generation {generation} of {settings.prefix} starts at these offsets, by partition: {offsets}")
    return 0
