"""From --client-config and -X, as Java and kcat users write them, to kafka-python's options."""

from eigenstream_service.kafka.config.options import ClientConfig, load_config

__all__ = ["ClientConfig", "load_config"]
