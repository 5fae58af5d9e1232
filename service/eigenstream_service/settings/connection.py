"""Which cluster, and which topics on it."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, SecretStr

from eigenstream_service.settings.base import Flag, Settings


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", name):
        raise ValueError("a topic name is 1 to 249 letters, digits, dots, underscores and hyphens")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name), Flag("TOPIC")]


class ConnectionSettings(Settings):
    """Connecting to Kafka"""

    bootstrap_server: Annotated[str | None, Flag("HOST:PORT")] = None
    """One or more brokers, separated by commas. Required, unless --client-config has bootstrap.servers."""
    topic: TopicName
    """The topic that holds the records."""
    client_config: Annotated[Path | None, Flag("FILE")] = None
    """Kafka client settings, as a Java or kcat properties file. Passwords belong here."""
    client_option: Annotated[
        tuple[SecretStr, ...],
        BeforeValidator(lambda value: value.splitlines() if isinstance(value, str) else value),
        Flag("KEY=VALUE", name="-X", repeated=True),
    ] = ()
    """One Kafka client setting, which overrides the file. In the variable, give one per line."""


class TopicSettings(ConnectionSettings):
    """Naming the outputs"""

    output_prefix: Annotated[TopicName | None, Flag("PREFIX")] = None
    """What the names of the output topics start with. By default it is the input topic's name."""
    group: Annotated[str | None, Flag("GROUP")] = None
    """The consumer group that replicas share. By default it is eigenstream.<prefix>."""

    @property
    def prefix(self) -> str:
        return self.output_prefix or self.topic

    @property
    def group_id(self) -> str:
        return self.group or f"eigenstream.{self.prefix}"

    def output_topic(self, name: str) -> str:
        """The topic of the analysis with this name."""
        return f"{self.prefix}.{name}"

    @property
    def importance_topic(self) -> str:
        return f"{self.prefix}.importance"

    @property
    def pca_topic(self) -> str:
        return f"{self.prefix}.pca"

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.prefix}.dead-letter"

    @property
    def state_topic(self) -> str:
        return f"{self.prefix}.state"
