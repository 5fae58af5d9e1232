"""All that a start would test, and a trial reading of the first records. Nothing is created or written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.decode import Decoded, Rejection
from eigenstream_service.decode.times import latest_timestamp
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.pipeline.guard import FailureGuard, Survey
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.channels import going_without
from eigenstream_service.runtime.outputs import Outputs, OutputTopic, analysis_topic, required_topics
from eigenstream_service.runtime.partitions import partition_maker
from eigenstream_service.runtime.sample import estimate_unread, read_stretches
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateStore

SAMPLE = 1000
"""How many offsets the trial reads from each partition."""


class Finding(NamedTuple):
    """One thing that was tested. If it is not `ok`, the service would run, but go without something."""

    subject: str
    text: str
    ok: bool = True


@dataclass(frozen=True)
class Trial:
    """What the first records gave.

    Attributes:
        keyed: For each keyed analysis by name, its messages by key.
        refusals: Each reason's first message, with its partition.
        messages, slow_messages: How many were read, and how many of those no compiled reader took.
        guard: Its `settle` raises what `run` would, if nearly all records are refused.
    """

    result: ImportanceResult
    stream: MergedStream
    keyed: Mapping[str, Mapping[str, Any]]
    refusals: dict[str, tuple[int, Rejection]]
    messages: int
    slow_messages: int
    guard: FailureGuard

    @property
    def slow_share(self) -> float:
        return min(1.0, self.slow_messages / max(1, self.messages))


class Checkup:
    """Call `steps`, and then `trial`."""

    def __init__(self, settings: RunSettings, cluster: Cluster) -> None:
        self._settings, self._cluster = settings, cluster
        self._outputs = Outputs(settings, cluster)
        self._make_partition = partition_maker(settings, cluster)
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._accepted_before = 0

    def steps(self) -> Iterator[Finding]:
        """What was found of each thing in turn. The first that would stop the service raises a UserError."""
        settings, cluster = self._settings, self._cluster
        options = cluster.config.options
        login = f" with {options['sasl_mechanism']}" if "sasl_mechanism" in options else ""
        yield Finding("Kafka", f"{options['bootstrap_servers']}, {options['security_protocol']}{login}")

        count = cluster.require(settings.topic).partitions
        cluster.require_topic_access(settings.topic, "Read")
        self._starts = cluster.offsets(settings.topic, "earliest")
        self._ends = cluster.offsets(settings.topic, "latest")
        held = sum(self._ends.values()) - sum(self._starts.values())
        yield Finding("Input", f"{settings.topic}: {held:,} offsets in {count} partition{'s' * (count != 1)}")

        group = settings.group_id
        cluster.require_group_access(group)
        yield Finding("Group", f"{group}: {'running' if cluster.group_is_active(group) else 'idle'}")

        yield from map(self._output, required_topics(settings))
        for topic in (analysis_topic(k, settings) for k in ANALYSES if not k.REQUIRED and k.wanted(settings)):
            try:
                yield self._output(topic)
            except UserError as error:
                yield Finding("Output", going_without(topic, error), ok=False)

        if cluster.describe(settings.state_topic) is None:
            yield Finding("State", self._state(None))
            return
        with generations.open_store(settings, cluster, self._outputs, self._make_partition) as (store, _):
            store.refresh()
            state = self._state(store)
        yield Finding("State", state)

    def trial(self) -> Trial:
        settings, cluster = self._settings, self._cluster
        partitions = {number: self._make_partition(Progress(start), None) for number, start in self._starts.items()}

        def survey() -> Survey:
            positions = {number: each.next_offset for number, each in partitions.items()}
            return Survey(self._accepted_before, estimate_unread(settings, cluster, self._make_partition, positions))

        guard, refusals = FailureGuard(settings, survey), dict[str, tuple[int, Rejection]]()
        first = {n: [range(start, min(self._ends.get(n, 0), start + SAMPLE))] for n, start in self._starts.items()}
        messages = slow_messages = 0
        for number, batch in read_stretches(cluster, settings.topic, first):
            partition = partitions[number]
            outcomes = partition.read(batch, latest_timestamp(settings.half_life))
            messages += len(batch)
            for decoded in (each.decoded for each in outcomes if isinstance(each.decoded, Decoded)):
                for rejection in [*decoded.rejections, *partition.decoder.undecided()]:
                    refusals.setdefault(rejection.reason.value, (number, rejection))
                slow_messages += decoded.slow
                guard.count(decoded)

        stream = MergedStream(settings, {number: each.view() for number, each in partitions.items()})
        result = ImportanceAnalysis(settings).result(stream)
        keyed = {kind.NAME: kind(settings).all_messages(stream) for kind in ANALYSES if kind.KEYED}
        refusals = {reason: example for reason, example in refusals.items() if reason in result.dead_letters}
        return Trial(result, stream, keyed, refusals, messages, slow_messages, guard)

    def _output(self, topic: OutputTopic) -> Finding:
        return Finding("Output", f"{topic.name}: {'exists' if self._outputs.dry_run(topic) else 'will be created'}")

    def _state(self, store: StateStore | None) -> str:
        if store is None or store.generation < 0:
            generations.refuse_lost_state(self._settings, self._cluster, store)
            return "none yet"
        store.check_input(self._cluster.require(self._settings.topic))
        self._starts = {number: max(at, store.origin.starts.get(number, 0)) for number, at in self._starts.items()}
        saved = {number: store.load(number).progress for number in self._ends}
        self._accepted_before = sum(each.accepted for each in saved.values())
        behind = sum(max(0, end - saved[number].next_offset) for number, end in self._ends.items())
        return f"generation {store.generation}, which fits these settings; {behind:,} offsets are still to be read"
