"""`eigenstream analyze`: the service's results for a file, with no broker."""

import json
from pathlib import Path

from eigenstream_service.errors import DRIFT_STATUS, UserError
from eigenstream_service.files.analysis import analyze
from eigenstream_service.files.progress import progress_bar
from eigenstream_service.files.results import FileResults
from eigenstream_service.settings.files import AnalyzeSettings


def execute(settings: AnalyzeSettings) -> int:
    with progress_bar("Reading") as on_progress:
        results = analyze(settings, on_progress)
    if settings.html:
        _write_page(settings.html, settings.file_name, results)
    if settings.as_json:
        print(json.dumps(results.as_json()))
    else:
        from rich.console import Console

        from eigenstream_service.files.report import report

        console = Console()
        console.file.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        console.print(report(settings.file_name, results, settings.top))
    return DRIFT_STATUS if settings.fail_on_drift and results.episodes else 0


def _write_page(path: Path, name: str, results: FileResults) -> None:
    from eigenstream_service.web.standalone import page

    # The page is meant to be passed on, so it names the file without its folders.
    text = page(Path(name).name, results.importance, results.pca, results.keyed, results.drift_trace, results.timed)
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
