"""The bytes of a summary, format 1. Every later release must read them.

They are named arrays in the envelope that `eigenstream.encoding` draws, of kind "summary":

    field          type     shape          holds
    counts         int64    (2,)           records; records of positive weight
    weights        float64  (3,)           sum of weights; sum of their squares; log2 of the unit of weight
    newest         float64  ()             the time from which ages run; only with a half-life
    columns        float64  (15, m)        per-feature statistics, in the order of `eigenstream.summary.columns`
    recent         float64  (16, m)        the latest rows, oldest first, for the counter screen
    sketch.size    int64    ()             l; only if the sketch is not lossless

then either

    gram           float64  (m(m+1)/2,)    the scatter's lower triangle, row by row

or

    sketch.rows    float64  (l or fewer, m)
    sketch.error   float64  (m,)
    sketch.credit  float64  ()             see `eigenstream.sketch.shrink`

and, with a classic config, the four fields classic.* in the same way.
"""

from numpy.typing import ArrayLike

from eigenstream.arrays import Floats
from eigenstream.encoding import Fields, decode, encode
from eigenstream.sketch.gram import Gram
from eigenstream.sketch.shrinking import Factor
from eigenstream.summary.columns import HEIGHT
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.scan import LAG
from eigenstream.summary.weights import Totals


def write(totals: Totals, table: Floats, recent: Floats, sketch: Gram | Factor, classic: Factor | None) -> bytes:
    """Serialise the parts of a summary."""
    fields: dict[str, ArrayLike | None] = {
        "counts": [totals.records, totals.weighted_records],
        "weights": [totals.weight, totals.squares, totals.exponent],
        "newest": None if totals.newest is None else float(totals.newest),
        "columns": table,
        "recent": recent,
    }
    fields |= _sketch_fields("sketch", sketch)
    if classic is not None:
        fields |= _sketch_fields("classic", classic)
    return encode("summary", fields)


def read(data: bytes | memoryview, config: SummaryConfig) -> tuple[Totals, Floats, Floats, Gram | Factor, Factor]:
    """The parts that `write` was given."""
    fields = decode(data, "summary")
    if config.classic != ("classic.size" in fields):
        raise ValueError(f"the summary was not saved with classic={config.classic}")
    records, weighted_records = fields.shaped("counts", 2).tolist()
    weight, squares, exponent = fields.shaped("weights", 3).tolist()
    newest = float(fields.shaped("newest")) if "newest" in fields else None
    table = fields.shaped("columns", HEIGHT, None)
    m = table.shape[1]
    return (
        Totals(records, weighted_records, weight, squares, exponent, newest),
        table,
        fields.shaped("recent", LAG, m),
        _gram(fields, m) if "gram" in fields else _factor(fields, m),
        _factor(fields, m, "classic") if config.classic else Factor.empty(config.classic_size(m), m, True),
    )


def _sketch_fields(name: str, sketch: Gram | Factor) -> dict[str, ArrayLike | None]:
    if isinstance(sketch, Gram):
        return {f"{name}.size": sketch.size, "gram": sketch.packed()}
    return {f"{name}.{part}": getattr(sketch, part) for part in ("size", "rows", "error", "credit")}


def _gram(fields: Fields, m: int) -> Gram:
    size = int(fields.shaped("sketch.size")) if "sketch.size" in fields else None
    return Gram.unpacked(fields.shaped("gram", m * (m + 1) // 2), m, size)


def _factor(fields: Fields, m: int, name: str = "sketch") -> Factor:
    size = int(fields.shaped(f"{name}.size"))
    rows, error = fields.shaped(f"{name}.rows", None, m), fields.shaped(f"{name}.error", m)
    return Factor(size, rows, error, float(fields.shaped(f"{name}.credit")), classic=name == "classic")
