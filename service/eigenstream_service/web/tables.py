"""The results as CSV files."""

import csv
import io
from collections.abc import Iterable, Sequence

from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult


def importance_csv(result: ImportanceResult) -> str:
    """One row per feature, most important first. `selected` is its place among the selected features."""
    selected = {name: place for place, name in enumerate(result.selected_features, 1)}
    ranked = sorted(zip(result.features, result.importance, result.missing_ratio, strict=True), key=lambda row: -row[1])
    rows = (
        (_as_text(name), place, share, missing, result.spikes.get(name, 0), selected.get(name, ""))
        for place, (name, share, missing) in enumerate(ranked, 1)
    )
    return _table(("feature", "rank", "importance", "missing_ratio", "spikes", "selected"), rows)


def pca_csv(result: PcaResult) -> str:
    """One row per feature, with its entry in each unit-length axis."""
    axes = [f"pc{number}" for number in range(1, len(result.components) + 1)]
    rows = zip(map(_as_text, result.features), result.mean, result.scale, *result.components, strict=True)
    return _table(("feature", "mean", "scale", *axes), rows)


def _as_text(name: str) -> str:
    """A spreadsheet runs =, +, - and @ as formulas and turns 007 or 1-2 into numbers, unless a ' leads."""
    return name if name[:1].isalpha() or name[:1] == "_" else f"'{name}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    # The byte order mark makes Excel read UTF-8.
    text = io.StringIO()
    text.write("\N{BYTE ORDER MARK}")
    # Quoted, so that a semicolon in a name starts no cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *rows])
    return text.getvalue()
