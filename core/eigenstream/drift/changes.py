"""What an alarm is blamed on: the fewest features that explain it, and how each has changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.drift import layout as at
from eigenstream.drift.baselines import Baselines
from eigenstream.drift.episodes import MAX_CHANGES, MAX_HISTOGRAMS, Change, Histogram, Kind, Place
from eigenstream.drift.layout import BINS, BLOCK, LARGEST_Z
from eigenstream.drift.limits import FAR_RECORDS, LEAST_BLOCKS, SUSPECT
from eigenstream.drift.relations import Relations

_SMALL = 0.15
"""A mean or a standard deviation that moves by less than this many standard deviations is not what changed."""
_NEARLY = 0.6
"""The evidence of a test that is a block or so from its alarm."""
_LARGEST_SCORE = 1e6
_SHOWN_VALUES = 16
_EDGES = (np.arange(1, BINS) - BINS // 2) / 2


class Evidence:
    """One series' tests at one moment. Vectors are (m,), and in each feature's unit unless they say otherwise."""

    def __init__(
        self, baselines: Baselines, slot: int, names: Sequence[str], categories: Mapping[str, Sequence[str]]
    ) -> None:
        self._baselines, self._slot, self._names, self._categories = baselines, slot, names, categories
        self._series = baselines.series[slot]
        self._fields: dict[str, Floats] = {}
        self.sizes = np.abs(baselines.statistic("evidence", slot))
        self.far = (self._feature("far") >= FAR_RECORDS) | (
            np.abs(self._feature("average")) > self._feature("average_limit")
        )

    def changes(self, relations: Relations, culprits: Sequence[int]) -> list[Change]:
        """Every change that is in alarm now. `culprits` are the columns that the vector test blames."""
        alarmed = self._alarmed
        own = np.delete(alarmed, at.RELATION, axis=0).any(axis=0) | self.far
        if not alarmed.any():
            own[list(culprits)] = True
        suspect = own | (np.delete(self.sizes, at.RELATION, axis=0).max(axis=0) >= _NEARLY)
        loose = _loose(
            relations,
            alarmed[at.RELATION],
            self.sizes[at.RELATION],
            np.diff(self._statistics[:, at.RELATION], axis=0)[0],
            suspect,
        )
        # A relation may alarm a block before the feature's own test, which says better what happened.
        own[loose] = suspect[loose]
        columns = np.flatnonzero(own)
        columns = columns[np.argsort(-self._effects[columns], kind="stable")[:MAX_CHANGES]]
        found = [self._number(column, rank < MAX_HISTOGRAMS) for rank, column in enumerate(columns.tolist())]
        found += [self._relation(column) for column in loose[:MAX_CHANGES] if not own[column]]
        found += self._category_changes()
        joint = self._baselines.joints[self._slot]
        before, after = float(joint["mean"][0]), float(joint["mean"][0] + joint["run_sum"][0] / max(joint["run"][0], 1))
        # The whole vector is blamed unless the features named account for most of its shift.
        named = np.minimum(self._baselines.statistic("previous", self._slot)[at.LEVEL, own] ** 2, 1)
        explained = np.sort(named)[-MAX_HISTOGRAMS:].sum() / max(self._series["width"], 1)
        if joint["alarmed"][0] and (not found or explained < (after - before) / 2):
            found.append(Change(None, "joint", before**0.5, after**0.5, 1 + max(after - before, 0) ** 0.5))
        return found

    def rescored(self, changes: list[Change]) -> list[Change]:
        """Earlier changes of level or spread, scored over the whole episode: what lasts outranks what has passed."""
        return [
            replace(change, score=min(change.score, 1 + float(self._effects[self._columns[change.feature]])))
            if change.feature and change.kind in ("level", "spread")
            else change
            for change in changes
        ]

    def onset(self) -> Place:
        """Where the change that has just raised an alarm began."""
        series, slot = self._series, self._slot
        # The running average has forgotten what came more than a block ago, however long it has leant that way.
        ages = [1.0, float(series["streak"]), *np.minimum(self._feature("far_age")[self.far], BLOCK)]
        for cusums in (self._baselines.cusums[slot], self._baselines.shares[slot], self._baselines.joints[slot]):
            if (alarmed := cusums["alarmed"] > 0).any():
                ages.append(BLOCK * float(np.median(_run_length(cusums)[alarmed])))
        rows = np.append(series["mark_rows"], series["rows"])
        order = np.argsort(rows)[np.count_nonzero(rows == 0) :]
        row = series["rows"] + 1 - round(max(ages))
        offset = np.interp(row, rows[order], np.append(series["mark_offsets"], series["last_offset"])[order])
        time = np.interp(row, rows[order], np.append(series["mark_times"], series["last_time"])[order])
        return Place(round(offset), float(time))

    def nearness(self) -> dict[str, float]:
        """How near each feature is to an alarm, from 0 to 1, nearest first."""
        sizes = np.minimum(self.sizes.max(axis=0), 1.0)
        columns = np.flatnonzero(self._feature("rows") > 0)
        columns = columns[np.argsort(-sizes[columns], kind="stable")[:MAX_CHANGES]]
        found = {self._names[column]: float(sizes[column]) for column in columns.tolist()}
        shares = np.abs(self._baselines.share("evidence", self._slot)).max(axis=1, initial=0.0)
        watched = self._baselines.share("count", self._slot)[:, at.ABSENT] > 0
        found |= {name: float(size) for name, size, on in zip(self._categories, shares, watched, strict=True) if on}
        return dict(sorted(found.items(), key=lambda item: -item[1])[:MAX_CHANGES])

    def histogram(self, name: str) -> Histogram:
        """A feature's values in the baseline and of late."""
        if name in self._categories:
            return self._category_histogram(list(self._categories).index(name))
        return self._number_histogram(self._columns[name], False)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self._names)}

    @cached_property
    def _alarmed(self) -> NDArray[np.bool_]:
        return self._baselines.statistic("alarmed", self._slot) > 0

    @cached_property
    def _statistics(self) -> Floats:
        """(2, STATISTICS, m), each block statistic in the baseline and during its run."""
        cusums = self._baselines.cusums[self._slot]
        both = np.array([cusums["mean"], _during_run(cusums)], np.float64).reshape(2, -1, at.STATISTICS, at.LANES)
        return both.transpose(0, 2, 1, 3).reshape(2, at.STATISTICS, -1)

    @cached_property
    def _moments(self) -> Floats:
        """(4, m): the mean before and after, then the standard deviation before and after."""
        count = self._feature("recent_count") + self._feature("seen")
        mean = self._feature("recent_sum") / np.maximum(count, 1)
        sd = np.sqrt(np.maximum(self._feature("recent_squares") / np.maximum(count, 1) - mean**2, 0))
        usual_mean, usual_sd = self._feature("mean"), np.sqrt(self._feature("variance"))
        return np.array(
            [usual_mean, np.where(count > 0, mean, usual_mean), usual_sd, np.where(count > 1, sd, usual_sd)]
        )

    @cached_property
    def _effects(self) -> Floats:
        """The size of each change in standard deviations: for moments, the Wasserstein distance of two normals."""
        mean, new_mean, sd, new_sd = self._moments
        # A constant has no standard deviation to measure in, so any change of it counts as a clear one.
        moved = np.where(sd > 0, np.hypot(new_mean - mean, new_sd - sd) / np.maximum(sd, 1e-30), FAR_RECORDS)
        shares = self._alarmed[at.REPEAT :] * _share_effect(*self._statistics[:, at.REPEAT :])
        effects: Floats = np.minimum(np.maximum(moved * ~self._alarmed[at.MISSING], shares.max(axis=0)), _LARGEST_SCORE)
        return effects

    def _feature(self, name: str) -> Floats:
        if name not in self._fields:
            self._fields[name] = self._baselines.feature(name, self._slot)
        return self._fields[name]

    def _number(self, column: int, pictured: bool) -> Change:
        centre, unit = self._feature("centre")[column], 1 / self._feature("inverse_unit")[column]
        mean, new_mean, sd, new_sd = self._moments[:, column]
        alarmed, latest = self._alarmed[:, column], self._feature("previous")[column]
        shift, widening = abs(new_mean - mean), abs(new_sd - sd)
        count = self._feature("recent_count")[column] + self._feature("seen")[column]
        repeats = self._baselines.cusums["previous"][self._slot, column // at.LANES * at.STATISTICS + at.REPEAT]
        kind: Kind
        before, after = centre + unit * mean, latest if shift > LARGEST_Z / 2 else centre + unit * new_mean
        if alarmed[at.MISSING]:
            kind, (before, after) = "missing", self._statistics[:, at.MISSING, column].clip(0, 1)
        elif repeats[column % at.LANES] == 1 and sd > 0 and self.sizes[at.REPEAT, column] > 0:
            kind, after = "stuck", latest
        elif shift > max(min(widening / 3, 2 * sd), _SMALL * sd, 2 * new_sd / np.sqrt(max(count, 1))) or count <= 1:
            kind = "level"
        elif widening > _SMALL * sd:
            kind, before, after = "spread", unit * sd, unit * new_sd
        else:
            kind = "distribution"
        picture = self._number_histogram(column, True) if pictured else None
        return Change(
            self._names[column], kind, float(before), float(after), 1 + float(self._effects[column]), None, picture
        )

    def _relation(self, column: int) -> Change:
        before, after = self._statistics[:, at.RELATION, column].tolist()
        unit, picture = 1 / float(self._feature("inverse_unit")[column]), self._number_histogram(column, True)
        return Change(
            self._names[column], "relation", unit * before, unit * after, 1 + abs(after - before), None, picture
        )

    def _number_histogram(self, column: int, in_episode: bool) -> Histogram:
        before, after = self._feature("usual_bins")[:, column], self._feature("recent_bins")[:, column]
        missing, missing_now = self._statistics[:, at.MISSING, column].clip(0, 1)
        if not in_episode and self._feature("recent_count")[column] < LEAST_BLOCKS * BLOCK:
            after = after + self._feature("lately_bins")[:, column]
        centre = self._feature("centre")[column]
        edges = centre + _EDGES / self._feature("inverse_unit")[column]
        counts = np.array([before, after])
        if not self._feature("varies")[column] or (np.diff(edges) <= 0).any():
            edges, counts = (
                np.array([np.nextafter(centre, -np.inf), centre]),
                np.add.reduceat(counts, [0, 5, 6], axis=1),
            )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * [[1 - missing], [1 - missing_now]]
        before, after = shares.round(4).tolist()
        return Histogram(before, after, edges.tolist())

    @cached_property
    def _shares(self) -> Floats:
        """(2, fields, CATEGORY_LANES), each value's share in the baseline and during its run."""
        cusums = self._baselines.shares[self._slot]
        shares: Floats = np.array([cusums["mean"], _during_run(cusums)], np.float64).clip(0, 1)
        return shares.reshape(2, -1, at.CATEGORY_LANES)

    def _category_changes(self) -> Iterator[Change]:
        alarmed = self._baselines.share("alarmed", self._slot) > 0
        for field in np.flatnonzero(alarmed.any(axis=1)).tolist():
            name, (before, after) = list(self._categories)[field], self._shares[:, field]
            effects = np.where(alarmed[field], _share_effect(before, after), -1.0)
            # Where one value takes over from another, the one that grew tells more.
            lane = (
                at.ABSENT if alarmed[field, at.ABSENT] else int(np.argmax(effects * np.where(after > before, 1.5, 1)))
            )
            kind: Kind = "missing" if lane == at.ABSENT else "category"
            value = None if lane == at.ABSENT else self._categories[name][lane - at.OTHER]
            score, picture = 1 + float(effects.max()), self._category_histogram(field)
            yield Change(name, kind, float(before[lane]), float(after[lane]), score, value, picture)

    def _category_histogram(self, field: int) -> Histogram:
        values = list(self._categories.values())[field]
        shares = self._shares[:, field, at.OTHER :]
        shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9) * (1 - self._shares[:, field, :1])
        largest = shares[:, 1:].max(axis=0)
        shown = 1 + np.argsort(-largest, kind="stable")[: min(np.count_nonzero(largest), _SHOWN_VALUES - 1)]
        labels, table = [values[lane] for lane in shown], shares[:, shown]
        if (rest := np.delete(shares, shown, axis=1).sum(axis=1, keepdims=True)).any():
            labels, table = [*labels, values[0]], np.hstack([table, rest])
        before, after = table.round(4).tolist()
        return Histogram(before, after, labels=labels)


def _run_length(cusums: at.State) -> Floats:
    """The blocks that each change has lasted. A clear one shows what part of its first block it covered."""
    run, last = cusums["run"].astype(np.float64), cusums["previous"] - cusums["mean"]
    clear = (last * cusums["run_sum"] > 0) & (last * last > 25 * cusums["variance"])
    lengths: Floats = np.where(
        clear, np.clip(cusums["run_sum"] / np.where(clear, last, 1), np.minimum(run, 1), run), run
    )
    return lengths


def _during_run(cusums: at.State) -> Floats:
    # The length rests on the last block alone, so it is trusted only to discount the first.
    blocks = np.maximum(np.maximum(_run_length(cusums), cusums["run"] - 1), 1)
    during: Floats = cusums["mean"] + cusums["run_sum"] / blocks
    return during


def _share_effect(before: Floats, after: Floats) -> Floats:
    """The difference of two shares, in standard deviations of a record at the share halfway between them."""
    halfway = np.clip((before + after) / 2, 1e-6, 1 - 1e-6)
    effect: Floats = np.abs(after - before) / np.sqrt(halfway * (1 - halfway))
    return effect


def _loose(
    relations: Relations, broken: NDArray[np.bool_], sizes: Floats, growth: Floats, suspect: NDArray[np.bool_]
) -> list[int]:
    """The fewest columns to blame for the broken relations, each of which is a column and its partners."""
    if not broken.any():
        return []
    members = np.vstack(
        [np.arange(len(broken)), np.where(relations.slopes != 0, relations.partners, np.arange(len(broken)))]
    )
    members = members.astype(np.intp)
    blamed = np.unique(members[:, broken][suspect[members[:, broken]]]).tolist()
    unexplained = ~suspect[members].any(axis=0)
    broken, failing = broken & unexplained, (sizes >= _NEARLY) & unexplained
    # A column that takes part in relations which still hold is less likely to be at fault.
    intact = np.bincount(members[:, (sizes < SUSPECT) & relations.slopes.any(axis=0)].ravel(), minlength=len(broken))
    while broken.any() and len(blamed) < MAX_CHANGES:
        involved = np.zeros(len(broken))
        for column in np.flatnonzero(failing):
            involved[np.unique(members[:, column])] += 1
        merit = np.where(
            np.isin(members[0], members[:, broken]), involved - np.minimum(intact, 1) + 2 * growth.clip(0, 1), -np.inf
        )
        # Where two features have only each other, nothing tells which has come loose, and both are named.
        worst = np.flatnonzero(merit >= merit.max() - 1e-3)
        blamed += worst.tolist()
        left = ~np.isin(members, worst).any(axis=0)
        broken, failing = broken & left, failing & left
    return [int(column) for column in blamed]
