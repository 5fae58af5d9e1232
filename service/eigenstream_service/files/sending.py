"""A file's rows as Kafka records, one each."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.files.documents import field_of
from eigenstream_service.files.encoding import encode_rows
from eigenstream_service.files.pieces import JsonPiece, Piece, Reading, TablePiece
from eigenstream_service.files.times import timestamps
from eigenstream_service.kafka import Writer, pack

_MOST_PENDING_BYTES = 16 * 2**20
_CONFIRM_SECONDS = 60
_ROWS_AT_ONCE = 4000
# Under --rate, this often is smooth to the eye.
_STEPS_A_SECOND = 50
# Large enough that the broker's work for each batch is small, and within what any managed cluster allows.
_BATCH_BYTES = 2**18


class Sender:
    """Counts the records that it has `sent`, and those that the broker has `confirmed`."""

    def __init__(self, writer: Writer, topic: str, rate: float | None, most_bytes: int) -> None:
        """`most_bytes` is the largest batch that the client and the topic take."""
        self._batch_bytes = min(_BATCH_BYTES, most_bytes)
        self._writer, self._topic, self._rate = writer, topic, rate
        self._step = int(min(max(1, rate / _STEPS_A_SECOND), _ROWS_AT_ONCE)) if rate else _ROWS_AT_ONCE
        self._due = time.monotonic()
        self.sent = self.confirmed = 0
        self.failed = False

    def send(self, piece: Piece, reading: Reading) -> Iterator[float]:
        """Send it step by step, and after each yield the share of it that has gone."""
        if isinstance(piece, JsonPiece) and (field := reading.settings.time_field):
            piece = replace(
                piece, times=timestamps([field_of(each, field) for each in piece.values], piece.lines, reading)
            )
        if piece.times is not None and piece.times.min() < 0:
            where = f"{reading.place} {piece.lines[np.argmax(piece.times < 0)]}"
            raise UserError(f"{where}: a Kafka timestamp cannot lie before 1970, so give --time-field to `run` instead")
        for start in range(0, len(piece), self._step):
            part = piece[start : start + self._step]
            values = encode_rows(part, reading) if isinstance(part, TablePiece) else part.values
            self._pace(len(part))
            for packed in pack(values, None if part.times is None else part.times.tolist(), self._batch_bytes):
                self._writer.send(self._topic, packed)
                self.sent += packed.records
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
