"""The dashboard's routes: the page, its data and the downloads. All are read-only."""

import time
from pathlib import Path

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from eigenstream_service.settings.service import RunSettings
from eigenstream_service.web.downloads import DOWNLOADS
from eigenstream_service.web.subscription import Subscription
from eigenstream_service.web.transfers import Transfers
from eigenstream_service.web.view import Wanted, live_view

STATIC = Path(__file__).parent / "static"


def routes(settings: RunSettings, everything: Subscription, latest: Subscription) -> list[BaseRoute]:
    """The endpoints are plain functions, which run on worker threads: the probes never queue behind them.

    The page follows `everything`. A script that fetches a download needs only the `latest` results.
    """
    transfers = Transfers()
    source = {
        "name": settings.topic,
        "prefix": settings.prefix,
        "timed": True,
        "dead_letter_topic": None if settings.dead_letter == "off" else settings.dead_letter_topic,
    }

    def view(request: Request) -> Response:
        asked = request.query_params
        have, charted, episodes, series = map(asked.getlist, ("have", "chart", "episode", "series"))
        wanted = Wanted(have, charted, episodes, series, "whole" in asked)
        with everything.feed(wait=2) as feed:
            content = msgspec.json.encode(live_view(feed, wanted, time.time()) | {"source": source})
        return transfers.response(content, "application/json")

    def download(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in DOWNLOADS:
            raise HTTPException(404, f"The downloads are {', '.join(DOWNLOADS)}.\n")
        with latest.feed(wait=10) as feed:
            content = DOWNLOADS[name].content(feed.results)
        if content is None:
            raise HTTPException(404, f"There is no {name.partition('.')[0]} result yet.\n")
        headers = {"content-disposition": f'attachment; filename="{settings.prefix}.{name}"'}
        return transfers.response(content, "text/csv" if name.endswith(".csv") else "application/json", headers)

    return [
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Route("/view", view),
        Route("/results/{name}", download),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
