"""The bytes of a summary. Every later release must read every version.

They are named arrays in the envelope that `eigenstream.encoding` draws, of kind "summary". Version 2:

    field            type     shape    holds
    counts           int64    (2,)     records; records of positive weight
    weights          float64  (3,)     sum of weights; sum of their squares; log2 of the unit of weight
    newest           float64  ()       the time from which ages run; only with a half-life
    times            float64  (k,)     the latest records' times, if there are any
    columns          float64  (27, m)  per-feature statistics, in the order of `eigenstream.summary.columns`
    markers          float64  (k, 3)   a marker, a column that had it, and how often; if there are any
    gaps.columns     int64    (g,)     if a whole Gram matrix has gaps: see `eigenstream.summary.gaps`
    gaps.deviations  float64  (g, m)
    gaps.weights     float64  (g, m)
    imputation       float64  (2, m)   if a sketch of a few rows has gaps: see `eigenstream.summary.imputation`

and the fields that `eigenstream.sketch.sketch` lists, for "sketch" and, with a classic config, "classic".
A `Screen` is of kind "screen", and has neither sketch nor gaps.

Version 1 has no times, markers or gaps. Its `columns` has the 15 rows of `_VERSION_1`, and `recent`, (16, m),
holds the latest rows.
"""

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Floats
from eigenstream.encoding import Fields
from eigenstream.summary import columns as c
from eigenstream.summary.gaps import Gaps
from eigenstream.summary.imputation import Imputation
from eigenstream.summary.markers import Markers
from eigenstream.summary.weights import Totals

VERSION = 2

# Where each row went. Those that are None counted flat chunks, and rises and falls over 16 records.
_VERSION_1 = (
    *(c.OBSERVED, c.M2, c.WITHIN, c.STEPS, c.LIVE, c.SPIKES, c.MOVES, None, None, None),
    *(c.MEAN, c.MINIMUM, c.MAXIMUM, c.LAST, c.LAST_RAW),
)
_OLD_RISES, _OLD_FALLS = 8, 9


def write(totals: Totals, table: Floats, markers: Markers, times: Floats) -> dict[str, ArrayLike | None]:
    """The fields of a `Screen`."""
    marked = [
        (value, column, each[column]) for value, each in markers.counts.items() for column in np.flatnonzero(each)
    ]
    return {
        "counts": [totals.records, totals.weighted_records],
        "weights": [totals.weight, totals.squares, totals.exponent],
        "newest": None if totals.newest is None else float(totals.newest),
        "times": times if len(times) else None,
        "columns": table,
        "markers": np.array(marked, np.float64) if marked else None,
    }


def read(fields: Fields) -> tuple[Totals, Floats, Markers, Floats]:
    """What `write` was given."""
    records, weighted_records = fields.shaped("counts", 2).tolist()
    weight, squares, exponent = fields.shaped("weights", 3).tolist()
    newest = float(fields.shaped("newest")) if "newest" in fields else None
    totals = Totals(records, weighted_records, weight, squares, exponent, newest)
    table = _upgraded(fields, totals) if fields.version == 1 else fields.shaped("columns", c.HEIGHT, None)
    counts: dict[float, Floats] = {}
    for value, column, count in fields.shaped("markers", None, 3).tolist() if "markers" in fields else ():
        if value not in counts:
            counts[value] = np.zeros(table.shape[1])
        counts[value][int(column)] = count
    return totals, table, Markers(counts), fields.shaped("times", None) if "times" in fields else np.zeros(0)


def write_gaps(gaps: Gaps, imputation: Imputation) -> dict[str, ArrayLike | None]:
    """The fields for what a sketch keeps about gaps; none if there are no gaps."""
    sums: dict[str, ArrayLike | None] = {f"gaps.{part}": each for part, each in vars(gaps).items() if gaps.columns.size}
    return sums | {"imputation": imputation if np.any(imputation) else None}


def read_imputation(fields: Fields, m: int) -> Imputation:
    """The second thing that `write_gaps` was given."""
    return Imputation(*fields.shaped("imputation", 2, m)) if "imputation" in fields else Imputation.none(m)


def read_gaps(fields: Fields, totals: Totals, table: Floats) -> Gaps:
    """The first thing that `write_gaps` was given."""
    m = table.shape[1]
    if fields.version == 1:
        return Gaps.assumed(table, totals.weighted_records, totals.weight)
    if "gaps.columns" not in fields:
        return Gaps.none(m)
    columns = fields.shaped("gaps.columns", None).astype(np.intp)
    if not ((columns >= 0) & (columns < m)).all():
        raise ValueError("the saved summary has gaps in a column that it does not have")
    return Gaps(columns, *(fields.shaped(f"gaps.{part}", len(columns), m) for part in ("deviations", "weights")))


def _upgraded(fields: Fields, totals: Totals) -> Floats:
    """The table of version 1, with the nearest that it can tell for each statistic that it lacks."""
    old = fields.shaped("columns", len(_VERSION_1), None)
    table = np.repeat(c.UNSEEN, old.shape[1], axis=1)
    for row, values in zip(_VERSION_1, old, strict=True):
        if row is not None:
            table[row] = values
    seen, share = table[c.MINIMUM] <= table[c.MAXIMUM], table[c.OBSERVED] / (totals.weight or 1.0)
    # A feature that lacked more than a rounding error of the weight had at least one gap.
    counted = np.clip(np.round(share * totals.weighted_records), 1, max(totals.weighted_records - 1, 1))
    table[c.VALUES] = table[c.NONZERO] = seen * np.where(share > 1 - 1e-9, totals.weighted_records, counted)
    known = np.vstack([fields.shaped("recent", None, old.shape[1]), table[c.MINIMUM : c.MAXIMUM + 1]])
    table[c.FRACTIONS] = (known > np.floor(known)).any(axis=0)
    table[c.LOW], table[c.HIGH] = table[c.MINIMUM], table[c.MAXIMUM]
    table[c.LOW_WEIGHT] = table[c.HIGH_WEIGHT] = seen * totals.squares / (totals.weight or 1.0)
    # What version 1 took for a counter stays one, and all else starts as a feature that rises and falls alike.
    counter = old[_OLD_RISES] >= np.maximum(64, 0.99 * (old[_OLD_RISES] + old[_OLD_FALLS]))
    table[c.RISES] = np.where(counter, table[c.MOVES], table[c.MOVES] // 2)
    table[c.BOUNDS] = table[c.BOUND_RISES] = np.where(counter, table[c.VALUES] // 32, 0)
    return table
