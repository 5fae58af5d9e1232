"""An importance message holds one or two rankings. Views draw both in the same way."""

from collections.abc import Sequence
from typing import NamedTuple

from eigenstream_service.feed.wording import floor_percent
from eigenstream_service.messages.importance import ImportanceResult

# The picks are cut at the first of these shares that leaves a feature out: a share of the variance or, for a target,
# of what all the picks predict together.
_GOALS = (0.99, 0.95, 0.9)


class Ranking(NamedTuple):
    """Shares and picks, for a target or for what moves together.

    Attributes:
        target: The field that is predicted, or None.
        meaningful: False where the features share equally because there is nothing to rank them by.
        running: Beside `selected`, the share of the variance that the picks so far keep, or their R² for a target.
    """

    target: str | None
    meaningful: bool
    features: Sequence[str]
    shares: Sequence[float]
    selected: Sequence[str]
    running: Sequence[float]

    def order(self) -> list[int]:
        """The features' positions, most important first."""
        return sorted(range(len(self.shares)), key=self.shares.__getitem__, reverse=True)

    def enough(self) -> int:
        """How many of the picks are worth keeping: those after them add next to nothing."""
        whole = max(self.running, default=0) if self.target else 1
        counts = (count for goal in _GOALS for count, kept in enumerate(self.running, 1) if kept >= goal * whole)
        return next((count for count in counts if count < len(self.features)), len(self.selected))

    def verdict(self) -> str | None:
        """Such as "These 8 of 19 keep 99% of the variance", or None if the picks say nothing."""
        count = self.enough()
        if not (self.meaningful and count):
            return None
        these = f"{'This' if count == 1 else 'These'} {count:,} of {len(self.features):,}"
        if count == len(self.features) > 1:
            these = f"All {count:,} together"
        if count > len(self.running):  # an older release published the picks alone
            return f"{these} repeat each other least"
        kept, s = self.running[count - 1], "s" * (count == 1)
        if self.target:
            return f"{these} predict{s} {self.target} with R² {kept:.2f}"
        return f"{these} keep{s} {floor_percent(kept)} of the variance"


def rankings(result: ImportanceResult) -> list[Ranking]:
    """The target's comes first, since whoever names a target cares most about it."""
    picks = result.selected_features, result.selected_explained
    together = Ranking(None, result.status == "ok", result.features, result.importance, *picks)
    if (target := result.target) is None:
        return [together]
    picks = target.selected_features, target.selected_r2
    return [Ranking(target.name, target.status == "ok", target.features, target.importance, *picks), together]
