"""Read each response straight into one buffer, and leave the records where they land.

The library reads 4 KiB at a time and copies a fetch six times on its way to the consumer. It also drops
bytes that arrive together with a close, which is how a broker explains a failed login.
"""

import socket
import ssl
import sys
import time
from functools import cache
from io import BytesIO
from types import FunctionType
from typing import Any

import numpy as np
from kafka.errors import CorrelationIdError, KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol.consumer import FetchResponse
from numpy.typing import NDArray

from eigenstream_service.records import PADDING

_LONGEST_HEADER = 1024
_WAKE_BYTES = 1 << 20
_HELD_BY_TLS = 32 << 10  # more than OpenSSL can have taken from the socket and not yet handed over


class TcpTransport(KafkaTCPTransport):  # type: ignore[misc]
    _low_water = 1

    async def _read_from_sock(self) -> None:
        connection, prefix = self._protocol, bytearray(4)
        parser = connection.parser
        parser.receive_bytes = lambda frame: [_parse(parser, frame)]
        try:
            while not self._closed:
                await self._fill(memoryview(prefix))
                size = int.from_bytes(prefix, signed=True)
                parser._validate_frame_size(size)
                frame = np.empty(size + PADDING, np.uint8)
                await self._fill(frame.data[:size])
                connection.data_received(frame.data[:size])
                del frame  # or it would stay allocated until the next response
        except Exception as error:
            if connection.initializing:
                # A refused login is an answer and then a close. Whoever waits for the answer must see it first.
                await self._net.sleep(0.01)
            self.abort(connection_error(error))

    async def _fill(self, room: memoryview) -> None:
        while room:
            try:
                count = self._sock.recv_into(room)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                self._wake_at(max(1, min(len(room) - _HELD_BY_TLS, _WAKE_BYTES)))
                await self._net.wait_read(self._sock)
                continue
            if not count:
                raise ConnectionResetError("the broker closed the connection")
            room = room[count:]
            self.last_read = time.monotonic()

    def _wake_at(self, count: int) -> None:
        """Sleep through the pieces of a long response: each waking takes the GIL from the threads at work."""
        if sys.platform == "linux" and count != self._low_water:
            self._sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, count)
            self._low_water = count


class TlsTransport(TcpTransport, KafkaSSLTransport):  # type: ignore[misc]
    pass


def connection_error(cause: BaseException) -> KafkaConnectionError:
    """The error that the library retries, with the cause kept for `failures.refusal`."""
    error = KafkaConnectionError(str(cause))
    error.__cause__ = cause
    return error


def padded(records: memoryview) -> NDArray[np.uint8]:
    """The records of a fetch response and the PADDING bytes that follow them, read-only and not copied."""
    frame = np.asarray(records.obj)
    start = np.frombuffer(records, np.uint8).ctypes.data - frame.ctypes.data
    data = frame[start : start + len(records) + PADDING]
    data.flags.writeable = False
    return data


def _parse(parser: Any, frame: memoryview) -> tuple[int, Any]:
    request = parser.in_flight_requests[0]
    if request.request_api_key != FetchResponse.API_KEY:
        return parser._process_response(BytesIO(frame))  # type: ignore[no-any-return]
    parser.in_flight_requests.popleft()
    head = BytesIO(frame[:_LONGEST_HEADER])
    if FetchResponse.parse_header(head, request.request_api_version).correlation_id != request.correlation_id:
        raise CorrelationIdError()
    response, _ = _fetch_decoder(request.request_api_version)(frame, head.tell())
    return request.correlation_id, response


@cache
def _fetch_decoder(version: int) -> FunctionType:
    """The library's generated decoder, in which `bytes(records)` now gives a view."""
    flexible = FetchResponse.flexible_version_q(version)
    decoder = FetchResponse._struct.compiled_decode_from(version, flexible, flexible, FetchResponse)
    return FunctionType(decoder.__code__, decoder.__globals__ | {"bytes": memoryview})
