"""What Prometheus and an orchestrator ask for: /metrics, /healthz and /readyz."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from eigenstream_service.observe.health import Health


def routes(registry: CollectorRegistry, health: Health) -> list[Route]:
    async def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), media_type=content_type)

    return [Route("/metrics", metrics), _probe("/healthz", health.alive), _probe("/readyz", health.ready)]


def _probe(path: str, problem: Callable[[], str | None]) -> Route:
    async def answer(_: Request) -> Response:
        reason = problem()
        return PlainTextResponse(f"{reason or 'ok'}\n", 503 if reason else 200)

    return Route(path, answer)
