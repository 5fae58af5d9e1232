"""What a result's status means and what to do about it, in the words that every view uses."""

from typing import NamedTuple

from eigenstream_service.messages import ImportanceResult


class Notice(NamedTuple):
    kind: str
    title: str
    meaning: str
    advice: str


def status_notice(result: ImportanceResult) -> Notice | None:
    if result.status == "warming_up":
        return Notice(
            result.status,
            "Warming up",
            "There are too few records to rank the features, so they share equally.",
            "The ranking appears at 10 effective records: send more, or lengthen --half-life if it is set.",
        )
    if result.status == "no_structure":
        return Notice(
            result.status,
            "No structure",
            "The features move together no more than noise would, so they share equally.",
            "More records may reveal a weak pattern. To rank by spread instead, use --scaling center.",
        )
    return None
