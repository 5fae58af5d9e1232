"""A file's rows as Kafka records, one each."""

import time
from collections.abc import Iterator
from itertools import repeat

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.files.encoding import encode_rows
from eigenstream_service.files.pieces import Piece, Reading, Table
from eigenstream_service.kafka import Writer

_MOST_PENDING_BYTES = 16 * 2**20
_CONFIRM_SECONDS = 60
_ROWS_AT_ONCE = 1000
_STEPS_A_SECOND = 50


class Sender:
    def __init__(self, writer: Writer, topic: str, rate: float | None) -> None:
        self._writer, self._topic, self._rate = writer, topic, rate
        self._step = int(min(max(1, rate / _STEPS_A_SECOND), _ROWS_AT_ONCE)) if rate else _ROWS_AT_ONCE
        self._due = time.monotonic()
        self.sent = self.confirmed = 0
        self.failed = False

    def send(self, piece: Piece, reading: Reading) -> Iterator[float]:
        """Send it step by step, and after each yield the share of it that has gone."""
        for start in range(0, len(piece), self._step):
            part = piece[start : start + self._step]
            values = encode_rows(part, reading) if isinstance(part, Table) else part.values
            self._pace(len(part))
            stamps = repeat(None) if part.times is None else part.times.tolist()
            for value, stamp in zip(values, stamps, strict=False):
                self._writer.send(self._topic, value, timestamp=stamp)
                self.sent += 1
            if self._writer.pending_bytes > _MOST_PENDING_BYTES:
                self.confirm()
            yield (start + len(part)) / len(piece)

    def confirm(self) -> None:
        try:
            self._writer.confirm(_CONFIRM_SECONDS)
        except (UnavailableError, UserError) as error:
            self.failed = True
            unsure = f"Of {self.sent:,} records sent, only the first {self.confirmed:,} are confirmed"
            raise type(error)(f"{str(error).rstrip('.')}. {unsure}") from None
        self.confirmed = self.sent

    def _pace(self, rows: int) -> None:
        if self._rate:
            now = time.monotonic()
            time.sleep(max(0, self._due - now))
            # Time lost to a stall is not made up for in a burst.
            self._due = max(self._due, now - 0.1) + rows / self._rate
