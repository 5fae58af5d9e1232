"""The two kinds of stage that follow the decoder: steps reshape rows, and parts fold them into state.

What a stage holds may depend only on the sequence of rows, never on how they were cut into calls, on when it
was viewed, or on whether it was saved and restored between them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

if TYPE_CHECKING:
    from eigenstream_service.pipeline.merged import MergedStream

View = TypeVar("View")


class Stage(ABC, Generic[View]):
    """Something that a partition keeps, and saves as one section of its checkpoint.

    Every partition has every stage. One that the settings and rows do not call for does nothing.
    """

    SECTION: ClassVar[str]
    """The name of its section, which never changes once it is released."""
    VERSION: ClassVar[int]
    """The version of the bytes that `to_bytes` writes."""

    def __init__(self, settings: PipelineSettings) -> None:
        self.settings = settings
        self.unread: Callable[[], Mapping[str, str]] = dict
        """Gives the role of each field that has no column. It is only for the wording of errors."""

    @abstractmethod
    def view(self, held: Sequence[Rows]) -> View:
        """What analyses read of it, as if it had also taken the rows that earlier steps still hold back.

        The view is read only until the stage next takes rows, so it need not be a copy.
        """

    @abstractmethod
    def to_bytes(self) -> bytes | None:
        """Its whole state, or None if it has none."""

    @abstractmethod
    def restore(self, data: bytes, version: int) -> None:
        """Make a new stage the one that wrote `data`, in this or any earlier version. Damage is a ValueError."""

    @classmethod
    def warnings(cls, stream: "MergedStream") -> Iterable[str]:
        """Plain sentences for the results, about what this stage saw in the whole stream."""
        return ()


class Step(Stage[View]):
    """A stage that passes rows on, perhaps later, changed or joined with others."""

    @abstractmethod
    def reshape(self, rows: Rows) -> Iterable[Rows]:
        """Take rows, and give those that are now ready."""

    @abstractmethod
    def held(self, upstream: Sequence[Rows]) -> Sequence[Rows]:
        """What it would still give if the stream ended after the rows `upstream`. This changes nothing."""

    def ignored(self, view: View) -> Mapping[str, tuple[str, str]]:
        """The columns that it takes out of the rows, each with its role and the reason."""
        return {}


class Part(Stage[View]):
    """A stage at which rows end."""

    @abstractmethod
    def fold(self, rows: Rows) -> None:
        """Take rows."""
