"""What `analyze` finds in a file."""

from collections.abc import Mapping
from dataclasses import dataclass

from eigenstream_service.messages.base import Message
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult


@dataclass(frozen=True)
class FileResults:
    """The messages that a topic of the file's records would get.

    Attributes:
        keyed: By the name of each keyed analysis, its messages by key.
    """

    importance: ImportanceResult
    pca: PcaResult
    keyed: Mapping[str, Mapping[str, Message]]
