"""The connections that the parts of a replica share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from eigenstream_service.decode import open_registry
from eigenstream_service.kafka import Cluster, TopicInfo, Writer
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime.topics import Limits, prepare_outputs
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateLog, StateStore

# How long to wait for acknowledgements before reporting "not ready" and trying again.
CONFIRM_SECONDS = 4.0


@dataclass(frozen=True)
class Links:
    settings: RunSettings
    cluster: Cluster
    writer: Writer
    store: StateStore
    metrics: Metrics
    limits: Limits

    def check_input(self) -> TopicInfo:
        """The input topic, which must still be the one that the state was built from."""
        info = self.cluster.require(self.settings.topic)
        self.store.check_input(info)
        return info


@contextmanager
def open_links(settings: RunSettings, cluster: Cluster, metrics: Metrics) -> Iterator[Links]:
    """Creates the output topics. The state is not read yet."""
    registry = open_registry(settings, cluster.config.registry, cluster.config.registry_tls)
    cluster.require(settings.topic)
    cluster.require_topic_access(settings.topic, "Read")
    cluster.require_group_access(settings.group_id)
    limits = prepare_outputs(cluster, settings)
    with closing(cluster.writer()) as writer, closing(cluster.tail(settings.state_topic)) as tail:
        log = StateLog(settings.state_topic, tail, writer, limits.state_piece)
        yield Links(settings, cluster, writer, StateStore(settings, log, registry), metrics, limits)
