"""Opens the stored state at its current generation, or begins another."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster, Writer
from eigenstream_service.runtime.history import last_result
from eigenstream_service.runtime.outputs import Outputs
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import RESET, PartitionMaker, StateLog, StateStore

# A new state topic's first write waits for its leader and for a producer id.
_CONFIRM_SECONDS = 20.0


def prepare(settings: RunSettings, cluster: Cluster) -> Outputs:
    """See that the input and the group may be used, and only then create the output topics."""
    cluster.require(settings.topic)
    cluster.require_topic_access(settings.topic, "Read")
    cluster.require_group_access(settings.group_id)
    outputs = Outputs(settings, cluster)
    outputs.prepare()
    return outputs


@contextmanager
def open_store(
    settings: RunSettings, cluster: Cluster, outputs: Outputs, make_partition: PartitionMaker
) -> Iterator[tuple[StateStore, Writer]]:
    """The store, not yet read, and its writer. Results and dead letters share it, so that a checkpoint follows them."""
    topic = settings.state_topic
    with (
        closing(cluster.writer(persistent=True)) as writer,
        closing(StateLog(topic, lambda: cluster.tail(topic), writer, outputs.state_piece_bytes)) as log,
    ):
        yield StateStore(settings, log, make_partition), writer


def resume(settings: RunSettings, cluster: Cluster, store: StateStore) -> None:
    """Read the state and check it against this run. On the very first run, begin generation 0."""
    store.refresh()
    if store.generation < 0:
        refuse_lost_state(settings, cluster, store)
    if store.generation < 0:
        store.begin(0, cluster.require(settings.topic), cluster.offsets(settings.topic, "earliest"), _CONFIRM_SECONDS)
        store.refresh()
    store.check_input(cluster.require(settings.topic))


def refuse_lost_state(settings: RunSettings, cluster: Cluster, store: StateStore | None) -> None:
    """For a run that finds no state: there must be no results either."""
    if cluster.describe(settings.importance_topic) and last_result(cluster, settings.importance_topic):
        if store:  # a replica that started with us may have begun and published in between
            store.refresh()
        if store is None or store.generation < 0:
            raise UserError(
                f"{settings.importance_topic} has results, but the state behind them is gone from "
                f"{settings.state_topic}: start afresh with {RESET}"
            )


def refuse_while_running(settings: RunSettings, cluster: Cluster, action: str) -> None:
    if cluster.group_is_active(settings.group_id):
        raise UserError(
            f"cannot {action} while the service is running in the group {settings.group_id}: stop every replica first "
            "(one that was killed stays in the group until its session times out)"
        )


def reset(
    settings: RunSettings, cluster: Cluster, store: StateStore, to: Literal["earliest", "latest"] | int
) -> dict[int, int]:
    """Begin a generation at `to`, a time in milliseconds or either end. Returns its first offsets."""
    used = [store.last_generation()]
    for kind in ANALYSES:
        if kind.REQUIRED and (result := last_result(cluster, settings.output_topic(kind.NAME))):
            used.append(result.generation)
    starts = cluster.offsets(settings.topic, to)
    store.begin(max(used) + 1, cluster.require(settings.topic), starts, _CONFIRM_SECONDS)
    store.confirm(_CONFIRM_SECONDS)
    cluster.commit(settings.group_id, settings.topic, starts)
    return starts
