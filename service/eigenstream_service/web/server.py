"""Listen on a thread of its own, beside the replica's loop."""

import asyncio
import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn
from prometheus_client import CollectorRegistry
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from eigenstream_service.errors import UserError
from eigenstream_service.feed.follower import Follower
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.observe.health import Health
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.web import dashboard, probes
from eigenstream_service.web.access import Guard, Policy
from eigenstream_service.web.subscription import Subscription

logger = logging.getLogger(__name__)


@contextmanager
def serve(
    settings: RunSettings, cluster: Cluster, registry: CollectorRegistry, health: Health
) -> Iterator[tuple[str, int]]:
    """Answer HTTP requests until the block ends, and yield the bound host and port."""
    everything = Subscription(lambda: Follower(cluster, settings, history=True))
    latest = Subscription(lambda: Follower(cluster, settings, only=(ImportanceResult, PcaResult)))
    with listen(*settings.http_address) as listener, closing(everything), closing(latest):
        address = listener.getsockname()[:2]
        always_open = probes.routes(registry, health)
        app = Starlette(
            routes=[*always_open, *dashboard.routes(settings, everything, latest)],
            exception_handlers={Exception: _report_failure},
        )
        server = _QuietServer(Guard(app, Policy(settings, address[0], [route.path for route in always_open])))
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.stopping.set()
            thread.join(3)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = "the port is taken" if error.errno == errno.EADDRINUSE else error.strerror
        raise UserError(
            f"cannot listen on {host}:{port}: {cause}. Give another --http-address; port 0 picks a free one"
        ) from error


def _report_failure(request: Request, error: Exception) -> Response:
    logger.error("A request failed.", exc_info=error, extra={"path": request.scope["path"]})
    return PlainTextResponse("The request failed. The service's log says why.\n", 500)


class _QuietServer(uvicorn.Server):
    """Sleeps until it is stopped, where uvicorn would wake ten times a second to look."""

    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.WARNING,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self.stopping = threading.Event()

    async def main_loop(self) -> None:
        await asyncio.to_thread(self.stopping.wait)
