"""The dashboard for a file's results, as one HTML file that needs no server and no network."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from eigenstream_service.feed.results import Results
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.web.dashboard import STATIC
from eigenstream_service.web.view import Wanted, results_view

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def page(
    name: str,
    importance: ImportanceResult,
    pca: PcaResult,
    keyed: Mapping[str, Mapping[str, Message]],
    drift_trace: Sequence[tuple[int, int, float]],
    timed: bool = True,
) -> str:
    """The page, to be written as UTF-8.

    Args:
        keyed: By the name of each keyed analysis, its messages by key.
        drift_trace: The first offset, last offset and worst drift score of successive stretches of the file.
        timed: Whether the records have times. Charts go by row in any case.
    """
    # A file's name need not be valid Unicode.
    name = name.encode(errors="replace").decode()
    view = results_view(Results.of(importance, pca, keyed), Wanted(whole=True)) | {
        "state": "file",
        "source": {"name": name, "prefix": Path(name).stem, "timed": timed, "rows": sum(importance.offsets.values())},
        "scores": ([last + 1 for _, last, _ in drift_trace], [score for _, _, score in drift_trace]),
    }
    # With no "<" left, no name can end the script element.
    data = msgspec.json.encode(view).decode().replace("<", r"\u003c")
    modules = json.dumps({"imports": {file.name: _data_url(file) for file in sorted(STATIC.glob("*.js"))}})
    digest = base64.b64encode(hashlib.sha256(modules.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src data: 'sha256-{digest}'; style-src data:; img-src data:"
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<script type="importmap">{modules}</script>\n'
        f"<!-- The charts are drawn by uPlot.\n{(STATIC / 'vendor/uPlot.LICENSE').read_text('utf-8')}-->\n"
    )
    html = (STATIC / "index.html").read_text("utf-8")
    html = re.sub(r'"static/([^"]+)"', lambda found: f'"{_data_url(STATIC / found[1])}"', html)
    html = html.replace("<title>", f"{head}<title>")
    return html.replace("</body>", f'<script type="application/json" id="saved-view">{data}</script>\n</body>')


def _data_url(file: Path) -> str:
    # A module at a data URL has no folder, so it imports by bare name, through the import map.
    content = file.read_bytes().replace(b'from "./', b'from "')
    return f"data:{_MEDIA_TYPES[file.suffix]};charset=utf-8;base64,{base64.b64encode(content).decode()}"
