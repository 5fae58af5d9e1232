"""What `analyze` prints."""

from rich.console import RenderableType
from rich.text import Text

from eigenstream_service.feed.notices import status_notice
from eigenstream_service.files.results import FileResults
from eigenstream_service.terminal import report as parts
from eigenstream_service.terminal.text import printable


def report(name: str, analysis: FileResults, top: int) -> RenderableType:
    importance, pca = analysis.importance, analysis.pca
    return parts.stack(
        Text.assemble((printable(name), "bold"), ": ", parts.summary(importance)),
        parts.notice(status_notice(importance)),
        parts.ranking(importance, top),
        parts.selection(importance),
        parts.explained_variance(pca),
        parts.ignored(importance.ignored),
        parts.warnings(importance.warnings),
    )
