"""What an analysis is: something that turns the merged stream into the messages of one topic."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Generic, Literal, TypeVar

from eigenstream_service.messages.base import Message
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.settings.pipeline import PipelineSettings

M = TypeVar("M", bound=Message)

WHOLE_STREAM = ""
"""The key of the one message of an analysis that is not `KEYED`. On Kafka it becomes the input topic's name."""


class Analysis(ABC, Generic[M]):
    """It saves nothing: what it owes to its earlier messages, it reads back from its topic."""

    NAME: ClassVar[str]
    """Its topic is `<prefix>.<NAME>`."""
    MESSAGE: type[M]
    INTERVAL: ClassVar[Literal["publish_interval", "snapshot_interval"]]
    """The setting that says how often it is asked."""
    KEYED: ClassVar[bool] = False
    """Whether its topic holds a message for each of many keys, and not one result for the whole stream."""
    REQUIRED: ClassVar[bool] = True
    """Whether the service stops if it may not write the topic. If not, it runs on and says what to grant."""

    def __init__(self, settings: PipelineSettings, generation: int = 0) -> None:
        self.settings, self.generation = settings, generation
        self.behind = False
        """Whether `messages` left keys for later, so that it should be asked again though no record has come."""

    @classmethod
    def wanted(cls, settings: PipelineSettings) -> bool:
        """Whether the settings alone show that it will publish. Otherwise its topic is made when it first does."""
        return True

    def resume(self, published: Mapping[str, M]) -> None:
        """Be told the latest message of each key on its topic, of whatever generation."""

    @abstractmethod
    def messages(self, stream: MergedStream) -> Mapping[str, M | None]:
        """What to publish now, by key: only what has changed if it is `KEYED`. None deletes a key."""

    def all_messages(self, stream: MergedStream) -> Mapping[str, M | None]:
        """The same at the end of a run or a file, for an analysis whose `messages` leave some keys for later."""
        return self.messages(stream)
