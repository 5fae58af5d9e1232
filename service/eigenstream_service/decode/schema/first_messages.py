"""A partition's first messages, kept until they agree on what its records look like.

Their rows count at once. If later ones show the first impression to be wrong (an odd width, a field that
only began null, a map's keys taken for features), all are read again with better columns.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from eigenstream_service.decode.outcome import Rejection
from eigenstream_service.decode.schema.flatten import Message
from eigenstream_service.records import Record
from eigenstream_service.settings.fields import MAX_FEATURES

_QUIET_MESSAGES = 8
_MAX_MESSAGES = 1024
_MAX_BYTES = 1 << 20


class FirstMessages:
    def __init__(
        self, held: Iterable[tuple[Record, Message]] = (), doubts: Iterable[Rejection] = (), quiet: int = 0
    ) -> None:
        self.held: list[tuple[Record, Message]] = []
        self.doubts = list(doubts)  # refusals that better columns might reverse
        self.quiet = quiet  # accepted messages since the columns last changed
        self.width: int | None = None
        self._bytes = 0
        self._votes: Counter[int] = Counter()
        self._voters = 0
        self._numbers: dict[str, int] = {}  # per name, in order of first mention: messages with a number
        for record, message in held:
            self.hold(record, message)

    def hold(self, record: Record, message: Message) -> None:
        self.held.append((record, message))
        self._bytes += len(record.value or b"") + len(record.key or b"")
        self._bytes += sum(len(name) + len(value or b"") for name, value in record.headers)
        widths = {row.width for row in message.rows if row.width is not None}
        if len(widths) == 1:
            self._votes.update(widths)
            width = widths.pop()
            if self.width is None or self._votes[width] > self._votes[self.width]:
                self.width, self._voters, self._numbers = width, 0, {}
                for _, earlier in self.held[:-1]:
                    self._tally(earlier)
        self._tally(message)

    def features(self, complete: bool, maps: Sequence[str]) -> list[str]:
        """The names that deserve a column. If records must be `complete`, a stray name would fail them all."""
        least, mapped = max(1.0, self._voters / 4 if complete else 0), tuple(maps)
        names = [
            name
            for name, count in self._numbers.items()
            if count >= least and (count > 2 or not name.startswith(mapped))
        ]
        return names[:MAX_FEATURES]

    def is_over(self, width_is_given: bool) -> bool:
        return (
            self.quiet >= _QUIET_MESSAGES
            or len(self.held) >= _MAX_MESSAGES
            or (self._bytes >= _MAX_BYTES and (width_is_given or len(self.held) >= 3))
        )

    def _tally(self, message: Message) -> None:
        if any(row.width not in (None, self.width) for row in message.rows):
            return
        numeric: dict[str, bool] = {}
        for row in message.rows:
            for name, value in row.values.items():
                numeric[name] = value == value or numeric.get(name, False)
        if sum(numeric.values()) <= MAX_FEATURES:
            self._voters += 1
            for name, is_number in numeric.items():
                self._numbers[name] = self._numbers.get(name, 0) + is_number
