"""A published PCA message as axes, and records laid out by its feature names."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenstream.answers.pca import Axes
from eigenstream.arrays import Floats


@dataclass(frozen=True)
class Snapshot:
    """What is needed of a message to project records."""

    axes: Axes
    records: int
    columns: dict[str, int]
    absent: float
    """What an absent or null value is read as."""

    @classmethod
    def parse(cls, message: bytes | str | Mapping[str, Any], absent: float) -> "Snapshot":
        """Read a message, as JSON or already parsed."""
        fields = message if isinstance(message, Mapping) else json.loads(message)
        try:
            if fields["schema_version"] != 1:
                raise ValueError(f"its schema_version is {fields['schema_version']}, and only 1 is known")
            columns = {name: column for column, name in enumerate(fields["features"])}
            count, width = len(fields["components"]), len(columns)

            def numbers(name: str, *shape: int) -> Floats:
                return np.array(fields[name], dtype=float).reshape(shape)

            axes = Axes(
                mean=numbers("mean", width),
                scale=numbers("scale", width),
                components=numbers("components", count, width),
                explained_variance=numbers("explained_variance", count),
                explained_variance_ratio=numbers("explained_variance_ratio", count),
                error_bound=float(fields["error_bound"]),
                sketch_size=int(fields["sketch_size"]),
            )
            return cls(axes, int(fields["records"]), columns, absent)
        except KeyError as error:
            raise ValueError(f"This is not a PCA message: it has no {error} field.") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"This PCA message cannot be read: {error}.") from None

    def arrange(self, X: Any) -> Any:
        """A DataFrame, a dict or a list of dicts as rows (n, m) in the message's order; else X itself."""
        if hasattr(X, "columns"):
            given = set(X.columns)
            if lacking := [name for name in self.columns if name not in given]:
                raise ValueError(f"X lacks {len(lacking)} of the snapshot's features, such as {lacking[0]!r}.")
            return X[list(self.columns)]
        records = [X] if isinstance(X, Mapping) else X
        if isinstance(records, list | tuple) and records and isinstance(records[0], Mapping):
            return np.array([self._row(record) for record in records])
        return X

    def _row(self, record: Mapping[str, Any]) -> Floats:
        row = np.full(len(self.columns), np.nan)
        known = [(name, value) for name, value in self._fields(record) if name in self.columns]
        if not known and np.isnan(self.absent):
            raise ValueError("A record has none of the snapshot's features.")
        for name, value in known:
            try:
                row[self.columns[name]] = np.nan if value is None else float(value)
            except (TypeError, ValueError):
                raise ValueError(f"The feature {name!r} is not a number in one of the records.") from None
        return row

    def _fields(self, record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """A record's values under the names that the service gives them."""
        inner = record.get("features")
        if isinstance(inner, list | tuple | np.ndarray):
            if len(inner) != len(self.columns):
                raise ValueError(f"A record has {len(inner)} values, and the snapshot {len(self.columns)}.")
            return zip(self.columns, inner, strict=True)
        return _flatten(inner if isinstance(inner, Mapping) else record, "")


def _flatten(nested: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items() if isinstance(nested, Mapping) else enumerate(nested):
        if isinstance(value, Mapping | list | tuple | np.ndarray):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
