"""Send large bodies without letting slow clients fill the memory."""

from collections import OrderedDict
from collections.abc import Mapping

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

# Several times the largest message that a topic can hold, 32 MiB.
MAX_BYTES = 128 * 2**20
# uvicorn waits for the client once this much is unsent, so it is all that a stalled connection holds for itself.
_CHUNK_BYTES = 2**16


class Transfers:
    """The bodies on their way to clients. Clients that get the same `bytes` object share it.

    Past `limit` bytes, the transfers that have stood still longest lose their bodies, and end short of their
    Content-Length. It is touched only on the server's event loop.
    """

    def __init__(self, limit: int = MAX_BYTES) -> None:
        self._limit = limit
        self._bodies: OrderedDict[Response, bytes] = OrderedDict()

    def response(self, body: bytes, media_type: str, headers: Mapping[str, str] | None = None) -> Response:
        return _Transfer(self, body, media_type, headers)

    def held(self) -> int:
        return sum({id(body): len(body) for body in self._bodies.values()}.values())

    def begin(self, transfer: Response, body: bytes) -> None:
        self._bodies[transfer] = body
        while len(self._bodies) > 1 and self.held() > self._limit:
            self._bodies.popitem(last=False)

    def chunk(self, transfer: Response, start: int) -> bytes | None:
        """None if the transfer has lost its body."""
        if transfer not in self._bodies:
            return None
        self._bodies.move_to_end(transfer)
        return self._bodies[transfer][start : start + _CHUNK_BYTES]

    def end(self, transfer: Response) -> None:
        self._bodies.pop(transfer, None)


class _Transfer(Response):
    def __init__(self, transfers: Transfers, body: bytes, media_type: str, headers: Mapping[str, str] | None) -> None:
        super().__init__(body, headers=headers, media_type=media_type)
        self._transfers = transfers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = len(self.body)
        self._transfers.begin(self, bytes(self.body))
        self.body = b""
        try:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            for start in range(0, size, _CHUNK_BYTES):
                if (chunk := self._transfers.chunk(self, start)) is None:
                    return
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            self._transfers.end(self)
