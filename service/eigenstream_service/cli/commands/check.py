"""`eigenstream check`: would `run` work with these settings, and how would it read the records?"""

from rich.console import Console, RenderableType
from rich.text import Text

from eigenstream_service.kafka import Cluster
from eigenstream_service.observe import logs
from eigenstream_service.runtime.checkup import SAMPLE, Checkup, Trial
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.terminal import report
from eigenstream_service.terminal.text import printable

_NAMED = 60


def execute(settings: RunSettings) -> int:
    logs.configure("warning")
    console = Console()
    with Cluster.connect(settings) as cluster:
        checkup = Checkup(settings, cluster)
        for subject, finding in checkup.steps():
            console.print(
                Text.assemble(("ok  ", "green"), (f"{subject:8}", "bold"), printable(finding)), soft_wrap=True
            )
        trial = checkup.trial()
    console.print(Text(), _reading(trial), sep="\n")
    trial.guard.settle()
    return 0


def _reading(trial: Trial) -> RenderableType:
    result = trial.result
    if not result.records and not result.dead_letters:
        return Text("There are no records to try yet.")
    counts = f"{report.counted(result.records, 'record')} of {report.counted(len(result.features), 'feature')}"
    gaps = sorted(zip(result.missing_ratio, result.features, strict=True), reverse=True)
    refusals = [
        f"{result.dead_letters[reason]:,} {reason}, first at offset {first.record.offset} of partition {number}: "
        f"{first.detail}"
        for reason, (number, first) in trial.refusals.items()
    ]
    return report.stack(
        Text(f"The first {SAMPLE:,} offsets of each partition give {counts}."),
        report.section("Features", _listed(result.features)),
        report.section("Missing", _listed([f"{name} in {ratio:.1%}" for ratio, name in gaps if ratio])),
        report.section("Spikes", _listed([f"{count:,} in {name}" for name, count in result.spikes.items()])),
        report.ignored(result.ignored),
        report.section("Refused", refusals, "bold yellow"),
        report.warnings(result.warnings),
    )


def _listed(items: list[str]) -> list[str]:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return [", ".join(items[:_NAMED]) + more] if items else []
