"""Opens the current generation, or begins another."""

from typing import Literal

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.result import Result
from eigenstream_service.runtime.history import last_result
from eigenstream_service.runtime.links import Links
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import RESET

_CONFIRM_SECONDS = 20.0


def resume(links: Links) -> None:
    """Read the state and check it against this run. On the very first run, begin generation 0."""
    settings, store = links.settings, links.store
    store.log.catch_up()
    if store.generation < 0:
        published = last_result(links.cluster, settings.importance_topic, Result)
        # Read again: a replica that started with us may have begun and published in between.
        store.log.catch_up()
        store.verify()
        if store.generation < 0 and published:
            raise _lost_state(settings)
        if store.generation < 0:
            info, starts = (links.cluster.require(settings.topic), links.cluster.offsets(settings.topic, "earliest"))
            store.begin(0, info, starts, _CONFIRM_SECONDS)
    store.verify()
    links.check_input()


def refuse_lost_state(cluster: Cluster, settings: RunSettings) -> None:
    """For a run that finds no state: there must be no results either."""
    if cluster.describe(settings.importance_topic) and last_result(cluster, settings.importance_topic, Result):
        raise _lost_state(settings)


def _lost_state(settings: RunSettings) -> UserError:
    return UserError(
        f"{settings.importance_topic} has results, but the state behind them is gone from "
        f"{settings.state_topic}: start afresh with {RESET}"
    )


def refuse_while_running(links: Links, action: str) -> None:
    group = links.settings.group_id
    if links.cluster.group_is_active(group):
        raise UserError(
            f"cannot {action} while the service is running in the group {group}: stop every replica first "
            "(one that was killed stays in the group until its session times out)"
        )


def next_generation(links: Links) -> int:
    """The number that a reset would give. Damaged state is no obstacle, but somebody else's is."""
    settings, store = links.settings, links.store
    store.log.catch_up()
    store.check_owner()
    used = [key.version.generation for key in store.log.ledger.live_keys()]
    for topic in (settings.importance_topic, settings.pca_topic):
        if published := last_result(links.cluster, topic, Result):
            used.append(published.generation)
    return max(used, default=0) + 1


def reset(links: Links, generation: int, to: Literal["earliest", "latest"] | int) -> dict[int, int]:
    """Begin a generation at `to`, a time in milliseconds or either end. Returns its first offsets."""
    settings, cluster = links.settings, links.cluster
    starts = cluster.offsets(settings.topic, to)
    links.store.begin(generation, cluster.require(settings.topic), starts, _CONFIRM_SECONDS)
    links.writer.confirm(_CONFIRM_SECONDS)
    cluster.commit(settings.group_id, settings.topic, starts)
    return starts
