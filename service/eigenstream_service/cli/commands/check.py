"""`eigenstream check`: would `run` work with these settings, and how would it read the records?"""

from rich.console import Console, RenderableType
from rich.text import Text

from eigenstream_service.feed.wording import counted, listed
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.observe import logs
from eigenstream_service.runtime.checkup import SAMPLE, Checkup, Trial
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.terminal import fields
from eigenstream_service.terminal.layout import headed, section, stack
from eigenstream_service.terminal.text import printable

_NAMED, _KEYS = 60, 10


def execute(settings: RunSettings) -> int:
    logs.configure("warning")
    console = Console()
    with Cluster.connect(settings) as cluster:
        checkup = Checkup(settings, cluster)
        for subject, text, ok in checkup.steps():
            verdict = ("ok    ", "green") if ok else ("warn  ", "yellow")
            console.print(Text.assemble(verdict, (f"{subject:10}", "bold"), printable(text)), soft_wrap=True)
        trial = checkup.trial()
        console.print(Text(), _reading(trial), sep="\n")
        trial.guard.settle()
    return 0


def _reading(trial: Trial) -> RenderableType:
    result = trial.result
    if not trial.messages:
        return Text("There are no records to try yet.")
    counts = f"{counted(result.records, 'record')} of {counted(len(result.features), 'feature')}"
    keys = [key for keyed in trial.keyed.values() for key, each in keyed.items() if isinstance(each, SeriesResult)]
    filtered = f" --where left out {result.filtered:,}." if result.filtered else ""
    slow = f"{trial.slow_share:.1%} of the messages ({trial.slow_messages:,} of {trial.messages:,})"
    gaps = sorted(zip(result.missing_ratio, result.features, strict=True), reverse=True)
    refusals = [
        f"{result.dead_letters[reason]:,} {reason}, first at offset {first.record.offset} of partition {number}: "
        f"{first.detail}"
        for reason, (number, first) in trial.refusals.items()
    ]
    return stack(
        Text(f"The first {SAMPLE:,} offsets of each partition give {counts}.{filtered}"),
        fields.fields(result, _NAMED, measurements=True),
        section(f"{len(keys):,} series", _listed(sorted(keys), _KEYS)),
        section("Missing", _listed([f"{name} in {ratio:.1%}" for ratio, name in gaps if ratio])),
        section("Spikes", _listed([f"{count:,} in {name}" for name, count in result.spikes.items()])),
        headed("Slow path: ", f"{slow}. The first of each new shape take it, and so do refused ones."),
        section("Refused", refusals, "bold yellow"),
        fields.warnings(result),
    )


def _listed(items: list[str], most: int = _NAMED) -> list[str]:
    return [listed(items, most)] if items else []
