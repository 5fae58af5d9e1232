"""Settings for the service, and for the commands that look after it."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eigenstream_service.settings.base import Bandwidth, Duration, Flag
from eigenstream_service.settings.connection import TopicSettings
from eigenstream_service.settings.pipeline import PipelineSettings
from eigenstream_service.settings.viewing import HttpSettings


class RunSettings(HttpSettings, PipelineSettings, TopicSettings):
    """Running the service"""

    until_caught_up: bool = False
    """Take every partition, read to the end offsets seen at start, publish, checkpoint and exit."""
    publish_interval: Annotated[Duration, Field(default="1s")]
    """How often importance is published while records arrive."""
    snapshot_interval: Annotated[Duration, Field(default="10s")]
    """How often a PCA snapshot is published while records arrive."""
    checkpoint_interval: Annotated[Duration, Field(default="5s")]
    """How often changed partitions are saved to the state topic."""
    checkpoint_bandwidth: Annotated[Bandwidth, Field(default="1MB/s")]
    """What one replica may write to the state topic on average. The interval stretches to fit."""
    dead_letter: Literal["full", "headers", "off"] = "full"
    """What the dead-letter topic gets of a bad record: all of it, only its reason and origin, or nothing."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe kind of event to log."""

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        outputs: tuple[str, ...] = (self.importance_topic, self.pca_topic, self.dead_letter_topic, self.state_topic)
        outputs += (self.output_topic("drift"), self.output_topic("keys"))
        if self.topic in outputs:
            raise ValueError(f"--output-prefix would make the input topic {self.topic} an output topic")
        if max(map(len, outputs)) > 249:
            raise ValueError("the output topics' names would be too long: give a shorter --output-prefix")
        return self


def _start(value: object) -> object:
    if not isinstance(value, str) or value in ("earliest", "latest"):
        return value
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        raise ValueError("expected earliest, latest or a time such as 2027-01-31T09:00:00Z") from None


class ResetSettings(RunSettings):
    """Resetting"""

    to: Annotated[Literal["earliest", "latest"] | datetime, BeforeValidator(_start), Flag("earliest|latest|TIME")]
    """Where the new generation starts. TIME is RFC 3339, such as 2027-01-31T09:00:00Z; UTC if no zone."""
    yes: bool = False
    """Do not ask first."""
