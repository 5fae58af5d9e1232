"""The output topics: created if we may, checked if they were made for us, and watched for being deleted."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.base import Analysis
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import Cluster, TopicInfo
from eigenstream_service.settings.answers import DEFAULT_AXES
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import PIECE_BYTES

log = logging.getLogger(__name__)

_MIB, _HOUR_MS = 2**20, 3_600_000
# Holds a PCA snapshot of the widest stream. The second is what Confluent Cloud and MSK Serverless allow.
MESSAGE_BYTES = (32 * _MIB, 8 * _MIB)
# The active segment is never compacted, and a restore reads it all. Each second value is Confluent Cloud's least.
_SMALL_SEGMENTS = {"segment.bytes": (32 * _MIB, 50 * _MIB), "segment.ms": (_HOUR_MS // 6, 4 * _HOUR_MS)}
# Room for the key, our headers and Kafka's framing.
OVERHEAD_BYTES = 4096
# A float in JSON, once compressed. A result that would not fit even so is refused at the start.
_BYTES_PER_NUMBER = 9
# Whoever deletes a topic may be about to make it again, with settings of their own.
GRACE_SECONDS = 10.0


@dataclass(frozen=True)
class OutputTopic:
    """A topic that the service writes.

    Attributes:
        policy: Its cleanup.policy, which is all that a cluster must allow.
        preferences: Its other settings, each with its values from best to worst.
        operations: The ACLs that it needs.
        numbers: How many numbers one message holds for each feature, if that limits the stream's width.
    """

    name: str
    policy: str
    preferences: Mapping[str, Sequence[int | float]]
    operations: tuple[str, ...] = ("Read", "Write")
    numbers: int = 0


def analysis_topic(kind: type[Analysis[Any]], settings: RunSettings) -> OutputTopic:
    name = settings.output_topic(kind.NAME)
    if kind.KEYED:
        return OutputTopic(name, "compact", {"max.message.bytes": MESSAGE_BYTES, **_SMALL_SEGMENTS})
    # Compacted, so that the last result outlives an idle week; a day of history comes before it.
    history = {"min.compaction.lag.ms": (24 * _HOUR_MS,), "segment.ms": (6 * _HOUR_MS,)}
    axes = (settings.n_components or DEFAULT_AXES) if name == settings.pca_topic else 0
    # Each result has a name and at least two numbers for each feature.
    numbers = 3 + min(axes, _width(settings))
    return OutputTopic(name, "compact", {"max.message.bytes": MESSAGE_BYTES, **history}, numbers=numbers)


def required_topics(settings: RunSettings) -> list[OutputTopic]:
    """The topics without which the service does not run."""
    state = {
        "max.message.bytes": (_MIB,),
        **_SMALL_SEGMENTS,
        "min.cleanable.dirty.ratio": (0.2,),
        "min.compaction.lag.ms": (0,),
        "delete.retention.ms": (_HOUR_MS,),
    }
    # Bounded by size: a dead letter keeps its timestamp, so retention by age would drop an old one at once.
    letters = {"max.message.bytes": MESSAGE_BYTES, "retention.bytes": (10 * 1024 * _MIB,), "retention.ms": (-1,)}
    topics = [OutputTopic(settings.state_topic, "compact", state)]
    topics += [analysis_topic(kind, settings) for kind in ANALYSES if kind.REQUIRED]
    if settings.dead_letter != "off":
        topics.append(OutputTopic(settings.dead_letter_topic, "delete", letters, ("Write",)))
    return topics


def _width(settings: RunSettings) -> int:
    """The number of features, or 0 if only the records tell."""
    return len(settings.features) or settings.n_features or 0


class Outputs:
    """One run's output topics. Whatever is wrong with one is a UserError that says what to grant or to change."""

    def __init__(self, settings: RunSettings, cluster: Cluster) -> None:
        self._settings, self._cluster = settings, cluster
        self._required = required_topics(settings)
        self._ids: dict[str, str | None] = {}
        self._configs: dict[str, Mapping[str, str]] = {}
        self._missing_since: dict[str, float] = {}

    def prepare(self) -> None:
        """Open every required topic."""
        for topic in self._required:
            self._ids[topic.name] = self.open(topic).id
            self._check(topic)

    def open(self, topic: OutputTopic) -> TopicInfo:
        """Create the topic if need be, see that we may use it, and read its settings."""
        info = self._cluster.ensure_topic(topic.name, 1, {"cleanup.policy": topic.policy}, topic.preferences)
        self._cluster.require_topic_access(topic.name, *topic.operations)
        self._configs[topic.name] = self._cluster.topic_config(topic.name)
        return info

    def dry_run(self, topic: OutputTopic) -> bool:
        """Test all that a start would, but create nothing. Returns whether the topic exists."""
        if self._cluster.describe(topic.name) is None:
            self._cluster.create_topic(topic.name, 1, {"cleanup.policy": topic.policy}, topic.preferences, dry_run=True)
            self._check_room(topic)
            return False
        self.open(topic)
        self._check(topic)
        return True

    def room(self, name: str, unknown: int = PIECE_BYTES) -> int:
        """How many bytes of our own one message may hold. `unknown` stands in if the server does not show its limit."""
        limit = self._configs.get(name, {}).get("max.message.bytes", unknown + OVERHEAD_BYTES)
        most: int = min(int(limit), MESSAGE_BYTES[0], self._cluster.config.options["max_request_size"])
        return max(OVERHEAD_BYTES, most - OVERHEAD_BYTES)

    @property
    def state_piece_bytes(self) -> int:
        return min(PIECE_BYTES, self.room(self._settings.state_topic))

    @property
    def missing(self) -> bool:
        """Whether a required topic has been deleted, and is not back yet."""
        return bool(self._missing_since)

    def watch(self, now: float, refill: Callable[[str], None], grace: float = GRACE_SECONDS) -> None:
        """Call `refill` with each required topic that has been deleted and made again.

        One that has been missing for `grace` seconds is made here. Until it is back, this raises UnavailableError:
        to exit would lose the state in memory, which may be the only copy.
        """
        for topic in self._required:
            name, info = topic.name, self._cluster.describe(topic.name)
            if info and info.id == self._ids[name] and name not in self._missing_since:
                continue
            if info is None and now < self._missing_since.setdefault(name, now) + grace:
                raise UnavailableError(f"topic {name} has been deleted")
            try:
                info = self.open(topic)
            except UserError as error:
                raise UnavailableError(str(error)) from None
            refill(name)
            log.warning("An output topic was deleted and made again.", extra={"topic": name})
            self._ids[name] = info.id
            self._missing_since.pop(name, None)
            self._check(topic)

    def _check(self, topic: OutputTopic) -> None:
        """Refuse an existing topic that would lose state, or could not hold a result."""
        self._check_room(topic)
        if topic.name != self._settings.state_topic:
            return
        if (policy := self._configs[topic.name].get("cleanup.policy")) is None:
            log.warning(
                "Cannot read the state topic's cleanup.policy. It must be compact.", extra={"topic": topic.name}
            )
        elif policy != "compact":
            raise UserError(
                f"{topic.name} has cleanup.policy={policy}, so retention would delete the state: "
                "set cleanup.policy=compact on it, or give another --output-prefix"
            )

    def _check_room(self, topic: OutputTopic) -> None:
        width = _width(self._settings)
        needed = width * topic.numbers * _BYTES_PER_NUMBER
        if needed > self.room(topic.name, unknown=MESSAGE_BYTES[0]):
            limit = f"its max.message.bytes (up to {MESSAGE_BYTES[0]})"
            if needed + OVERHEAD_BYTES > self._cluster.config.options["max_request_size"]:
                limit = "the client setting max.request.size"
            raise UserError(
                f"a result for {width:,} features takes at least {needed:,} bytes, which {topic.name} cannot hold: "
                f"raise {limit}, or lower --n-components"
            )
