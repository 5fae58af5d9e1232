"""The general decoder's memory: one message at a time, it decides what counts and in which columns."""

import msgspec

from eigenstream.encoding import NewerFormatError
from eigenstream_service.decode.outcome import RefusalError, Rejection
from eigenstream_service.decode.schema.columns import Columns
from eigenstream_service.decode.schema.first_messages import FirstMessages
from eigenstream_service.decode.schema.flatten import Message
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.decode.sink import Sink
from eigenstream_service.records import Record
from eigenstream_service.settings.pipeline import InputSettings

_VERSION = 1

# After the version byte, as MessagePack: the columns, then the opening's messages, doubts and quiet count.
_Saved = tuple[Columns, tuple[list[tuple[Record, Message]], list[Rejection], int] | None]


class SchemaInference:
    def __init__(self, settings: InputSettings, selection: Selection, state: bytes | None) -> None:
        self._settings = settings
        self._selection = selection
        self._named = [
            name for name in settings.features if name != settings.weight_field and not selection.reason_to_ignore(name)
        ]
        self.columns = Columns.starting_with(settings.missing, self._named)
        self.opening = FirstMessages() if settings.include or not settings.features else None
        if state is not None:
            self._restore(state)

    def state(self) -> bytes:
        opening = self.opening and (self.opening.held, self.opening.doubts, self.opening.quiet)
        return bytes([_VERSION]) + msgspec.msgpack.encode((self.columns, opening))

    def _restore(self, state: bytes) -> None:
        if state[:1] > bytes([_VERSION]):
            raise NewerFormatError(f"the decoder's state has format {state[0]}, from a newer release")
        try:
            self.columns, opening = msgspec.msgpack.decode(state[1:], type=_Saved)
        except msgspec.DecodeError as error:
            raise ValueError(f"the decoder's state is damaged: {error}") from None
        self.opening = opening and FirstMessages(*opening)

    def take(self, record: Record, message: Message, sink: Sink) -> bool:
        """Put the message's rows, or its rejection, in the sink. True if a kernel could learn from it."""
        if self.opening:
            self._take_on_trust(self.opening, record, message, sink)
            return False
        features, rejections = len(self.columns.names), len(sink.rejections)
        self._place(record, message, sink, sink.rejections)
        return (features, rejections) == (len(self.columns.names), len(sink.rejections))

    def _take_on_trust(self, opening: FirstMessages, record: Record, message: Message, sink: Sink) -> None:
        opening.hold(record, message)
        known, doubts = len(self.columns.names), len(opening.doubts)
        found_map = self._place(record, message, sink, opening.doubts)
        grew = len(self.columns.names) > known
        opening.quiet = 0 if grew else opening.quiet + (len(opening.doubts) == doubts)

        maps = self.columns.watch.maps() if found_map else []
        deserving = opening.features(self._settings.missing == "reject", maps)
        names = list(dict.fromkeys(self._named + deserving))
        if names != self.columns.names or opening.width != self.columns.width or (grew and doubts and not known):
            if len(opening.held) > len(opening.doubts):
                sink.restart()
            self.columns = Columns.starting_with(self._settings.missing, names, opening.width, maps)
            opening.doubts, opening.quiet = [], 0
            for held in opening.held:
                self._place(*held, sink, opening.doubts)
        if found_map or opening.is_over(self._settings.n_features is not None):
            sink.rejections += opening.doubts
            self.opening = None

    def _place(self, record: Record, message: Message, sink: Sink, rejections: list[Rejection]) -> bool:
        try:
            found_map = self.columns.admit(message, self._selection)
        except RefusalError as refusal:
            rejections.append(Rejection(record, refusal.reason, refusal.detail))
            return False
        sink.add(message, self.columns, record)
        return found_map
