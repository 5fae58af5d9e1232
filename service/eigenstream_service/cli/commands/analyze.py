"""`eigenstream analyze`: the service's results for a file, with no broker."""

import json
from dataclasses import asdict

from eigenstream_service.files.analysis import analyze
from eigenstream_service.files.progress import progress_bar
from eigenstream_service.settings.files import AnalyzeSettings


def execute(settings: AnalyzeSettings) -> int:
    with progress_bar("Reading") as on_progress:
        analysis = analyze(settings, on_progress)
    if settings.as_json:
        messages = {"importance": analysis.importance, "pca": analysis.pca}
        output: dict[str, object] = {name: result.model_dump(mode="json") for name, result in messages.items()}
        if analysis.drift.episodes:
            output["drift_episodes"] = [asdict(episode) for episode in analysis.drift.episodes]
        print(json.dumps(output))
    else:
        from rich.console import Console

        from eigenstream_service.files.report import report

        console = Console()
        console.file.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        console.print(report(settings.file_name, analysis, settings.top))
    return 0
