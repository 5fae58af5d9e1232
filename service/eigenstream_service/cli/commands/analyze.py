"""`eigenstream analyze`: the service's results for a file, with no broker."""

import json

from eigenstream_service.errors import DRIFT_STATUS
from eigenstream_service.files.analysis import analyze
from eigenstream_service.files.progress import progress_bar
from eigenstream_service.settings.files import AnalyzeSettings


def execute(settings: AnalyzeSettings) -> int:
    with progress_bar("Reading") as on_progress:
        results = analyze(settings, on_progress)
    if settings.as_json:
        print(json.dumps(results.as_json()))
    else:
        from rich.console import Console

        from eigenstream_service.files.report import report

        console = Console()
        console.file.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        console.print(report(settings.file_name, results, settings.top))
    return DRIFT_STATUS if settings.fail_on_drift and results.episodes else 0
