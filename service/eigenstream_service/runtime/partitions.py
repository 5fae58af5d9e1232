"""Makes partitions with all that the settings bring from outside: the Schema Registry, and the drift reference."""

from functools import partial

from eigenstream_service.decode import open_registry
from eigenstream_service.kafka import Cluster
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import PartitionMaker


def partition_maker(settings: RunSettings, cluster: Cluster) -> PartitionMaker:
    config = cluster.config
    registry = open_registry(settings, config.registry, config.registry_tls, settings.topic, config.registry_token)
    if settings.reference is None:
        return partial(Partition, settings, registry)
    from eigenstream_service.files.reference import read_reference  # most runs need no file reader

    return partial(Partition, settings, registry, reference=read_reference(settings))
