"""The latest results as files: the messages themselves, and the page's tables as CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from eigenstream_service.feed.axes import loadings
from eigenstream_service.feed.rankings import Ranking, rankings
from eigenstream_service.feed.results import Results
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult

R = TypeVar("R", ImportanceResult, PcaResult)


def importance_csv(result: ImportanceResult) -> str:
    """One row per feature, most important first. A cell is empty where the page shows nothing."""
    *for_target, together = rankings(result)
    columns = _ranking_columns(together, "", "selected_explained")
    columns |= {
        "missing_ratio": dict(zip(result.features, result.missing_ratio, strict=True)),
        "spikes": {name: result.spikes.get(name, 0) for name in result.features},
        "copy_of": {name: _as_text(", ".join(copy.of)) for name, copy in result.redundant.items()},
    }
    first = ("rank", "importance", "missing_ratio", "spikes", "selected")
    columns = {heading: columns[heading] for heading in (*first, *columns)}
    names = [*columns["rank"], *result.features]
    for ranking in for_target:
        columns |= _ranking_columns(ranking, "target_", "selected_r2")
        names += ranking.features
    rows = ((_as_text(name), *(cells.get(name) for cells in columns.values())) for name in dict.fromkeys(names))
    return _table(("feature", *columns), rows)


def pca_csv(result: PcaResult) -> str:
    """One row per feature: its loading on each axis as the page shows it, and its weight in the unit-length axis.

    Each axis's share of the variance is repeated down a column, so that the file stays one table.
    """
    axes = [f"pc{number}" for number in range(1, len(result.components) + 1)]
    header = [f"{axis}{suffix}" for suffix in ("", "_weight", "_explained_variance_ratio") for axis in axes]
    columns = (result.mean, result.scale, *loadings(result).T.tolist(), *result.components)
    ratios = result.explained_variance_ratio
    rows = ((*row, *ratios) for row in zip(map(_as_text, result.features), *columns, strict=True))
    return _table(("feature", "mean", "scale", *header), rows)


@dataclass(frozen=True)
class Download(Generic[R]):
    """One file. It is written once for each result, however many ask for it."""

    kind: type[R]
    write: Callable[[R], str]

    def content(self, results: Results) -> bytes | None:
        return results.cached(self.kind, self._encoded)

    def _encoded(self, results: Results) -> bytes | None:
        latest = [result for result in (results.importance, results.pca) if isinstance(result, self.kind)]
        return self.write(latest[0]).encode() if latest else None


DOWNLOADS: dict[str, Download[ImportanceResult] | Download[PcaResult]] = {
    "importance.csv": Download(ImportanceResult, importance_csv),
    "importance.json": Download(ImportanceResult, ImportanceResult.model_dump_json),
    "pca.csv": Download(PcaResult, pca_csv),
    "pca.json": Download(PcaResult, PcaResult.model_dump_json),
}


def _ranking_columns(ranking: Ranking, prefix: str, running: str) -> dict[str, dict[str, object]]:
    """By heading, each feature's cell. Without a ranking there are equal shares, but no ranks and no picks."""
    shares: dict[str, object] = dict(zip(ranking.features, ranking.shares, strict=True))
    ranked = [ranking.features[column] for column in ranking.order()] if ranking.meaningful else []
    selected = ranking.selected if ranking.meaningful else []
    return {
        f"{prefix}rank": {name: place for place, name in enumerate(ranked, 1)},
        f"{prefix}importance": shares,
        f"{prefix}selected": {name: place for place, name in enumerate(selected, 1)},
        f"{prefix}{running}": dict(zip(selected, ranking.running, strict=False)),
    }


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
