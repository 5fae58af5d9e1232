"""The dashboard's routes: the page, its data and the downloads. All are read-only."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from eigenstream_service.feed.board import Board
from eigenstream_service.messages.result import Result
from eigenstream_service.settings.connection import TopicSettings
from eigenstream_service.web.subscription import Subscription
from eigenstream_service.web.tables import importance_csv, pca_csv
from eigenstream_service.web.view import Query, view

R = TypeVar("R", bound=Result)

_STATIC = Path(__file__).parent / "static"
_MAX_SEARCH = 256


def routes(settings: TopicSettings, subscription: Subscription) -> list[BaseRoute]:
    """The endpoints are plain functions, which run on worker threads: the probes never queue behind them."""

    def data(request: Request) -> Response:
        asked = request.query_params
        try:
            page = int(asked.get("page", 0))
        except ValueError:
            raise HTTPException(400, "page must be a whole number\n") from None
        query = Query(asked.get("search", "")[:_MAX_SEARCH], page, asked.getlist("chart"))
        with subscription.board(wait=2) as board:
            content = view(board, query, time.time())
        content |= {"topic": settings.topic, "dead_letter_topic": settings.dead_letter_topic}
        return Response(msgspec.json.encode(content), media_type="application/json")

    def downloads(name: str, latest: Callable[[Board], R | None], as_csv: Callable[[R], str]) -> list[Route]:
        def download(request: Request) -> Response:
            with subscription.board(wait=10) as board:
                result = latest(board)
            if result is None:
                raise HTTPException(404, f"There is no {name} result yet.\n")
            file = request.scope["path"].rpartition("/")[2]
            headers = {"content-disposition": f'attachment; filename="{settings.prefix}.{file}"'}
            if file.endswith(".csv"):
                return Response(as_csv(result), media_type="text/csv", headers=headers)
            return Response(result.model_dump_json(), media_type="application/json", headers=headers)

        return [Route(f"/results/{name}.{suffix}", download) for suffix in ("json", "csv")]

    return [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/view", data),
        *downloads("importance", lambda board: board.importance, importance_csv),
        *downloads("pca", lambda board: board.pca, pca_csv),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
