"""Which features predict the field that --target names."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from eigenstream.target.accumulator import MAX_CLASSES
from eigenstream.target.categories import OTHER
from eigenstream.target.ranking import TargetRanking
from eigenstream.target.summary import TargetSummary
from eigenstream_service.messages.importance import Target
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.summary import config_of
from eigenstream_service.pipeline.target.labelled import TargetStep


def target_result(stream: MergedStream) -> Target | None:
    summaries = _summaries(stream)
    if not summaries or stream.settings.target is None:
        return None
    summary = TargetSummary(config_of(stream.settings))
    for each in summaries:
        summary.merge(each)

    free_text = set[str]().union(*(view.free_text for view in stream.views(TargetStep).values() if view))
    numbers, fields = set(stream.features), summary.fields
    keep = [fields[name] not in free_text if name in fields else name in numbers for name in summary.names]
    problem, features = summary.problem(np.array(keep, dtype=bool))
    ranking = TargetRanking(problem)
    picks = ranking.picks(stream.settings.n_selected) if ranking.status == "ok" else []
    return Target(
        name=stream.settings.target,
        kind="number" if summary.classes is None else "class",
        status=ranking.status,
        records=summary.records,
        classes=len(summary.classes or ()),
        r2=ranking.r2,
        features=features,
        importance=ranking.importance.tolist(),
        selected_features=[features[pick.feature] for pick in picks],
        selected_r2=[min(pick.r2, ranking.r2) for pick in picks],
    )


def target_warnings(stream: MergedStream) -> Iterator[str]:
    name, summaries = stream.settings.target, _summaries(stream)
    if name is not None and not summaries and stream.summary.records:
        yield f"No record has had the target {name}."
    if any(OTHER in (each.classes or ()) for each in summaries):
        yield f"The target {name} has over {MAX_CLASSES:,} classes, so the later ones count as one."
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(label for each in summaries for label in each.classes or ()):
        if (first := spellings.setdefault(_plain(label), label)) != label:
            yield f"The target {name} has both {first!r} and {label!r}, which count as different classes."
            break
    if len(summaries) < sum(view is not None for view in stream.views(TargetStep).values()):
        yield f"The target {name} is text in some partitions and a number in others. Only the commoner kind counts."


def _plain(label: str) -> str:
    """A label without the differences of case, spacing, a final period and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def _summaries(stream: MergedStream) -> list[TargetSummary]:
    """Those of the partitions whose target is of the commoner kind."""
    found = [view.summary for view in stream.views(TargetStep).values() if view]
    numbers = [each for each in found if each.classes is None]
    classes = [each for each in found if each.classes is not None]
    return max(numbers, classes, key=lambda summaries: sum(each.records for each in summaries))
