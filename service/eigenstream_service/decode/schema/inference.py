"""The general decoder's memory: one message at a time, it decides what counts and in which columns."""

from collections.abc import Callable

from eigenstream.fields.flatten import Message
from eigenstream.fields.selection import Selection
from eigenstream_service.decode.outcome import RefusalError, Rejection
from eigenstream_service.decode.schema.admission import admit
from eigenstream_service.decode.schema.columns import Schema
from eigenstream_service.decode.schema.first_messages import FirstMessages, Layout
from eigenstream_service.decode.sink import Sink
from eigenstream_service.records import Record
from eigenstream_service.settings.pipeline import InputSettings

# Tallies of more names are made again for each batch. Kept, they would take megabytes in every partition.
_MAX_KEPT_TALLIES = 4096


class SchemaInference:
    """Holds a partition's first messages until they have voted on its schema.

    Their rows count at once, under the vote so far. Whenever a batch ends with another outcome, all earlier rows
    are declared void and the held messages are read again. So the result does not depend on where batches end.

    Attributes:
        held: The first messages, or None once the vote is over.
        doubts: Those of them that are refused so far.
        is_stale: Whether the rows so far were made by an older release's rules.
    """

    def __init__(self, settings: InputSettings, selection: Selection, read: Callable[[Record], Message]) -> None:
        """`read` gives the message of a held record."""
        self._settings, self._selection, self._read = settings, selection, read
        self.held: list[Record] | None = []
        self.doubts: list[Rejection] = []
        self.is_stale = False
        self._vote: FirstMessages | None = None
        self._outcome: int | None = None  # the hash of the layout under which the rows so far were made
        self._messages: dict[int, Message] = {}  # of held records, by position, during one batch
        self._placed = 0
        self.schema = self.schema_for(self._new_vote().layout())

    def schema_for(self, layout: Layout) -> Schema:
        return Schema(self._selection, self._settings.missing, self._settings.target, layout)

    def begin(self) -> None:
        """Call this before each batch. It may raise UnavailableError, and then changes nothing."""
        if self.held is not None and self._vote is None:
            vote = self._new_vote()
            self._messages = dict(enumerate(map(self._reread, self.held)))
            for position, record in enumerate(self.held):
                vote.add(record, self._messages[position])
            self._vote, self._placed = vote, len(self.held)
            self._outcome = None if self.is_stale else hash(vote.layout())

    def take(self, record: Record, message: Message, sink: Sink) -> None:
        """Put the message's rows, or its rejection, in the sink, at the latest when `end` is called."""
        if self.held is None or self._vote is None:
            return self._place(record, message, sink, sink.rejections)
        self._messages[len(self.held)] = message
        self.held.append(record)
        self._vote.add(record, message)
        return self.close_vote(sink) if self._vote.is_over() else None

    def end(self, sink: Sink) -> None:
        """Call this after each batch."""
        if self.held is None or self._vote is None:
            return
        if self._placed < len(self.held):
            layout = self._vote.layout()
            if hash(layout) != self._outcome:
                if self._placed > len(self.doubts):
                    sink.restart()
                self.schema, self._outcome = self.schema_for(layout), hash(layout)
                self.doubts, self._placed, self.is_stale = [], 0, False
            for position, record in enumerate(self.held[self._placed :], self._placed):
                message = self._messages.pop(position) if position in self._messages else self._reread(record)
                self._place(record, message, sink, self.doubts)
            self._placed = len(self.held)
        self._messages = {}
        if len(self._vote.tallies) > _MAX_KEPT_TALLIES:
            self._vote = None

    def close_vote(self, sink: Sink) -> None:
        """From now on no row is ever declared void."""
        self.end(sink)
        sink.rejections += self.doubts
        self.held, self.doubts, self._vote = None, [], None

    def _new_vote(self) -> FirstMessages:
        return FirstMessages(self._selection, self._settings.missing, self._settings.target)

    def _reread(self, record: Record) -> Message:
        try:
            return self._read(record)
        except RefusalError:  # an older release held it, and it is no record by these rules
            return Message()

    def _place(self, record: Record, message: Message, sink: Sink, rejections: list[Rejection]) -> None:
        try:
            admit(self.schema, message, record.offset, may_grow=self.held is None)
        except RefusalError as refusal:
            rejections.append(Rejection(record, refusal.reason, refusal.detail))
        else:
            sink.add(message, self.schema, record)
