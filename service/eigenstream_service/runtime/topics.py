"""The output topics: created if we may, and checked if they were made for us."""

import logging
from dataclasses import dataclass

from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from eigenstream_service.settings.answers import DEFAULT_AXES
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import PIECE_BYTES

log = logging.getLogger(__name__)

_MIB, _HOUR_MS = 2**20, 3_600_000
MAX_MESSAGE_BYTES = 32 * _MIB
# Room for the key, our headers and Kafka's framing.
OVERHEAD_BYTES = 4096
_BYTES_PER_NUMBER = 24

# Compacted, so that the last result outlives an idle week; a day of history comes before it.
RESULT_CONFIG = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": str(24 * _HOUR_MS),
    "segment.ms": str(6 * _HOUR_MS),
    "max.message.bytes": str(MAX_MESSAGE_BYTES),
}
# Bounded by size: a dead letter keeps its timestamp, so retention by age would drop an old one at once.
DEAD_LETTER_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": str(10 * 1024 * _MIB),
    "max.message.bytes": str(MAX_MESSAGE_BYTES),
}
# The active segment is never compacted, and a restore reads it all.
STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 * _MIB),
    "segment.ms": str(_HOUR_MS // 6),
    "min.cleanable.dirty.ratio": "0.2",
    "min.compaction.lag.ms": "0",
    "delete.retention.ms": str(_HOUR_MS),
    "max.message.bytes": str(_MIB),
}


@dataclass(frozen=True)
class Limits:
    """How many bytes of our own one message may hold."""

    state_piece: int
    dead_letter: int


def output_topics(settings: RunSettings) -> dict[str, dict[str, str]]:
    """The topics that these settings write to, with the configuration that each is created with."""
    topics = {
        settings.state_topic: STATE_CONFIG,
        settings.importance_topic: RESULT_CONFIG,
        settings.pca_topic: RESULT_CONFIG,
    }
    if settings.dead_letter != "off":
        topics[settings.dead_letter_topic] = DEAD_LETTER_CONFIG
    return topics


def operations_on(topic: str, settings: RunSettings) -> tuple[str, ...]:
    """The ACLs that an output topic needs."""
    return ("Write",) if topic == settings.dead_letter_topic else ("Read", "Write")


def prepare_outputs(cluster: Cluster, settings: RunSettings) -> Limits:
    for topic, config in output_topics(settings).items():
        cluster.ensure_topic(topic, 1, config)
        cluster.require_topic_access(topic, *operations_on(topic, settings))
    return check_outputs(cluster, settings)


def check_outputs(cluster: Cluster, settings: RunSettings) -> Limits:
    """Refuse existing topics that would lose state or could not hold a result."""
    configs = {topic: cluster.topic_config(topic) for topic in output_topics(settings)}
    if (state := configs[settings.state_topic]) is None:
        log.warning(
            "Cannot read the state topic's configuration. Its cleanup.policy must be compact.",
            extra={"topic": settings.state_topic},
        )
    elif (policy := state.get("cleanup.policy")) != "compact":
        raise UserError(
            f"{settings.state_topic} has cleanup.policy={policy}, so retention would delete the state: "
            "set cleanup.policy=compact on it, or give another --output-prefix"
        )
    room = {topic: int(config["max.message.bytes"]) - OVERHEAD_BYTES for topic, config in configs.items() if config}
    width = len(settings.features) or settings.n_features or 0
    axes = min(width, settings.n_components or DEFAULT_AXES)
    for topic, vectors in ((settings.importance_topic, 3), (settings.pca_topic, 3 + axes)):
        needed = width * vectors * _BYTES_PER_NUMBER
        if needed > min(room.get(topic, needed), MAX_MESSAGE_BYTES):
            raise UserError(
                f"a result for {width:,} features takes about {needed:,} bytes, which {topic} cannot hold: "
                f"raise its max.message.bytes (up to {MAX_MESSAGE_BYTES}), or lower --n-components"
            )
    return Limits(
        state_piece=max(OVERHEAD_BYTES, min(PIECE_BYTES, room.get(settings.state_topic, PIECE_BYTES))),
        dead_letter=min(MAX_MESSAGE_BYTES - OVERHEAD_BYTES, room.get(settings.dead_letter_topic, PIECE_BYTES)),
    )
