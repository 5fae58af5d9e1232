"""As much of Kafka's protocol as it takes to write and to fetch whole batches, faster than any client does."""

import socket
import struct
from collections.abc import Sequence

_PRODUCE, _FETCH = (0, 7), (1, 4)  # each with its version
_FETCH_BYTES, _PARTITION_BYTES = 16 << 20, 4 << 20  # the service's defaults
_HEADER = struct.Struct(">qi11xi")  # of a batch: its first offset, its length from here on, and its last offset's delta


class Link:
    """One connection to a one-node cluster, for one topic."""

    def __init__(self, bootstrap: str, topic: str) -> None:
        host, port = bootstrap.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._topic = struct.pack(">ih", 1, len(topic)) + topic.encode()
        self._buffer = memoryview(bytearray(2 * _FETCH_BYTES))

    def close(self) -> None:
        self._socket.close()

    def produce(self, batches: Sequence[bytes]) -> None:
        """Send one batch for each partition, with acks=1. The caller takes the `answer`, now or later."""
        parts = [struct.pack(">hhi", -1, 1, 60_000), self._topic, struct.pack(">i", len(batches))]
        for partition, batch in enumerate(batches):
            parts += [struct.pack(">ii", partition, len(batch)), batch]
        self._send(_PRODUCE, parts)

    def fetch(self, offsets: Sequence[int]) -> list[int]:
        """Fetch from these offsets, one for each partition, and return the next ones."""
        limits = struct.pack(">iiiib", -1, 100, 1, _FETCH_BYTES, 0)
        wanted = [struct.pack(">iqi", partition, offset, _PARTITION_BYTES) for partition, offset in enumerate(offsets)]
        self._send(_FETCH, [limits, self._topic, struct.pack(">i", len(wanted)), *wanted])
        answer, reached = self.answer(), list(offsets)
        at = 8 + len(self._topic) + 4  # past the correlation id, the throttle time, the topic and a count
        for _ in offsets:
            partition, error, size = struct.unpack_from(">ih20xi", answer, at)
            if error:
                raise RuntimeError(f"a fetch failed with Kafka's error {error}")
            at, end = at + 30, at + 30 + size
            while at + _HEADER.size <= end:
                first, length, last_delta = _HEADER.unpack_from(answer, at)
                at += 12 + length
                if at <= end:  # The last batch may be cut short.
                    reached[partition] = first + last_delta + 1
            at = end
        return reached

    def answer(self) -> memoryview:
        return self._receive(int.from_bytes(self._receive(4)))

    def _send(self, kind: tuple[int, int], parts: list[bytes]) -> None:
        header = struct.pack(">hhih", *kind, 0, -1)  # a correlation id, and no client id
        self._socket.sendall(b"".join([struct.pack(">i", len(header) + sum(map(len, parts))), header, *parts]))

    def _receive(self, size: int) -> memoryview:
        if self._socket.recv_into(self._buffer, size, socket.MSG_WAITALL) < size:
            raise ConnectionError("the broker closed the connection")
        return self._buffer[:size]
