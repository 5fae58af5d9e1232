"""`eigenstream analyze`: the service's results for a file, with no broker."""

import json

from eigenstream_service.files.analysis import analyze
from eigenstream_service.files.progress import progress_bar
from eigenstream_service.settings.files import AnalyzeSettings


def execute(settings: AnalyzeSettings) -> int:
    with progress_bar("Reading") as on_progress:
        analysis = analyze(settings, on_progress)
    if settings.as_json:
        messages = {"importance": analysis.importance, "pca": analysis.pca}
        output: dict[str, object] = {name: result.model_dump(mode="json") for name, result in messages.items()}
        if episodes := analysis.keyed.get("drift"):
            output["drift_episodes"] = [episode.model_dump(mode="json") for episode in episodes.values()]
        if keys := analysis.keyed.get("keys"):
            output["keys"] = {key: message.model_dump(mode="json") for key, message in keys.items()}
        print(json.dumps(output))
    else:
        from rich.console import Console

        from eigenstream_service.files.report import report

        console = Console()
        console.file.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        console.print(report(settings.file_name, analysis, settings.top))
    return 0
