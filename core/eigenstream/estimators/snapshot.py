"""A published PCA message as axes, and records read as the service read them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from eigenstream.answers.pca import Axes
from eigenstream.arrays import Floats, dense, unmasked
from eigenstream.fields.envelopes import ENVELOPE_KEYS
from eigenstream.fields.flatten import Flattener, Row
from eigenstream.fields.limits import MAX_VALUE
from eigenstream.fields.refusal import RefusalError
from eigenstream.fields.selection import FieldFlags, Selection
from eigenstream.fields.values import PARSER, as_text
from eigenstream.target.categories import OTHER


class Snapshot:
    """What is needed of a message to project records.

    Attributes:
        message: The message as JSON.
        columns: The place of each feature.
    """

    def __init__(self, message: bytes | str | Mapping[str, Any], missing: str | None = None) -> None:
        """Read a message, as JSON or already parsed. `missing` overrides what it says of --missing."""
        fields = message if isinstance(message, Mapping) else json.loads(message)
        try:
            if fields["schema_version"] != 1:
                raise ValueError(f"its schema_version is {fields['schema_version']}, and only 1 is known")
            self.columns = {name: column for column, name in enumerate(fields["features"])}
            self.axes = _axes(fields)
            self.records = int(fields["records"])
            self.t2_limit: float | None = fields.get("t2_limit")
            self.q_limit: float | None = fields.get("q_limit")
            self.q_components: int | None = fields.get("q_components")
            reading = dict(fields.get("reading") or {}) | ({"missing": missing} if missing else {})
            self.message = json.dumps({**fields, "reading": reading}, default=np.ndarray.tolist).encode()
            self._prepare(reading, fields.get("categories") or {}, fields.get("ignored") or {})
        except KeyError as error:
            raise ValueError(f"This is not a PCA message: it has no {error} field.") from None
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(f"This PCA message cannot be read: {error}.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.message,)

    def _prepare(self, reading: Mapping[str, Any], categories: Mapping[str, Any], ignored: Mapping[str, str]) -> None:
        # The indicators of a category are named "field=value".
        self._categories = {
            field: {value: self.columns.get(f"{field}={value}") for value in (*values, OTHER)}
            for field, values in categories.items()
        }
        indicators = {column for each in self._categories.values() for column in each.values() if column is not None}
        self._numbers = {name: column for name, column in self.columns.items() if column not in indicators}
        self._absent = np.full(len(self.columns), 0.0 if reading.get("missing") == "zero" else math.nan)
        self._absent[[*reading.get("sparse", ()), *indicators]] = 0.0
        self._expected = [name for name, column in self._numbers.items() if math.isnan(self._absent[column])]
        self._markers = {self.columns[name]: values for name, values in reading.get("markers", {}).items()}
        self._ignored = frozenset(ignored)
        self._ignored_within = tuple(name.removesuffix("*") for name in ignored if name.endswith("*"))

        listed: Sequence[str] = reading.get("positions") or ()
        self._has_positions = bool(listed) or any(
            re.fullmatch("f[0-9]+", name) for name in (*self._numbers, *categories)
        )
        flags = FieldFlags(
            features=listed if self._has_positions else list(self._numbers),
            include=["*"],
            by=list(categories),
            missing_value=reading.get("missing_value"),
        )
        # The message does not say whether an envelope held the topic's records, so each is tried both ways.
        self._flatteners = [Flattener(Selection(flags)) for _ in range(2)]
        for flattener, is_envelope in zip(self._flatteners, (True, False), strict=True):
            flattener.envelopes.decided = dict.fromkeys(ENVELOPE_KEYS, is_envelope)

    def arrange(self, X: Any) -> Floats:
        """(n, m) in the message's order, with NaN for a value that stands at the mean.

        X is one or more of the topic's records, as JSON or parsed, or a DataFrame, or an array in that order.
        """
        if hasattr(X, "columns"):
            return self._cleaned(self._of_frame(X))
        records = [X] if isinstance(X, Mapping | bytes | str) or (self._has_positions and _is_one_row(X)) else X
        is_record = (Mapping, bytes, str, list) if self._has_positions else (Mapping, bytes, str)
        if isinstance(records, list | tuple) and any(isinstance(each, is_record) for each in records):
            return self._cleaned(np.array([self._of_row(row) for record in records for row in self._rows(record)]))
        return self._cleaned(self._of_array(_floats(X)))

    def _cleaned(self, rows: Floats) -> Floats:
        is_present = (np.abs(rows) <= MAX_VALUE) & ~np.isin(rows, self._flatteners[0].markers)
        rows = np.where(is_present, rows, self._absent)
        for column, values in self._markers.items():
            rows[np.isin(rows[:, column], values), column] = math.nan
        return rows

    def _of_array(self, rows: Floats) -> Floats:
        """A wider array may be whole records of a topic of arrays, some of whose positions are no features."""
        width = rows.shape[1]
        if width == len(self.columns):
            return rows
        if self._has_positions and width > len(self.columns):
            return np.array([self._of_row(row) for record in rows for row in self._rows(record)])
        raise ValueError(f"X has {width} features, but the snapshot has {len(self.columns)}.")

    def _of_frame(self, frame: Any) -> Floats:
        given = set(frame.columns)
        coded = [field for field in self._categories if field in given]
        left = {column for field in coded for column in self._categories[field].values()}
        names = [name for name, column in self.columns.items() if column not in left]
        if lacking := [name for name in names if name not in given]:
            raise ValueError(f"X lacks {len(lacking)} of the snapshot's features, such as {lacking[0]!r}.")
        rows = np.zeros((len(frame), len(self.columns)))
        if names:
            rows[:, [self.columns[name] for name in names]] = _floats(frame[names])
        for field in coded:
            for row, value in zip(rows, np.asarray(frame[field], object).tolist(), strict=True):
                self._indicate(row, field, as_text(value if isinstance(value, str | Real) else None))
        return rows

    def _rows(self, record: Any) -> list[Row]:
        if isinstance(record, bytes):
            record = record.decode("utf-8-sig", "surrogateescape")
        document = PARSER.decode(record) if isinstance(record, str) else _plain(record)
        readings, refusal = [], None
        for flattener in self._flatteners:
            try:
                readings.append(flattener.message(document).rows)
            except RefusalError as error:
                refusal = refusal or error
            if readings and all(self._numbers.keys() <= row.values.keys() for row in readings[0]):
                break
        best = max(readings, key=lambda rows: sum(map(self._known, rows)), default=None)
        if refusal and not (best and any(map(self._known, best))):
            raise ValueError(refusal.detail)
        if not best:
            raise ValueError("A record is a delete, which has no row to project.")
        return best

    def _known(self, row: Row) -> int:
        return len(row.values.keys() & self._numbers.keys()) + len(row.texts.keys() & self._categories.keys())

    def _of_row(self, row: Row) -> Floats:
        self._check_names(row)
        values = np.full(len(self.columns), math.nan)
        for name in row.values.keys() & self._numbers.keys():
            values[self._numbers[name]] = row.values[name]
        for field in self._categories:
            self._indicate(values, field, row.texts.get(field))
        return values

    def _indicate(self, row: Floats, field: str, value: str | None) -> None:
        columns = self._categories[field]
        if value is not None and (column := columns.get(value, columns[OTHER])) is not None:
            row[column] = 1.0

    def _check_names(self, row: Row) -> None:
        """Absent features stand at their means, so a record with misspelt keys would look perfectly normal."""
        lacking = [name for name in self._expected if name not in row.values]
        numbers = [name for name, value in row.values.items() if value == value]
        if row.width is not None and (beyond := [name for name in lacking if re.fullmatch("f[0-9]+", name)]):
            raise ValueError(f"A record has {row.width} values, too few to hold {beyond[0]!r}.")
        if not numbers and len(self._expected) == len(self.columns):
            raise ValueError("A record has a number for none of the snapshot's features.")
        strange = [name for name in numbers if name not in self._numbers and name not in self._ignored]
        strange = [name for name in strange if not name.startswith(self._ignored_within)]
        known = len(self._expected) - len(lacking)
        if len(lacking) > known and len(strange) > known:
            raise ValueError(
                f"A record has {known or 'none'} of the snapshot's features. It lacks {lacking[0]!r}, "
                f"and has names that the snapshot does not know, such as {strange[0]!r}."
            )


def _axes(fields: Mapping[str, Any]) -> Axes:
    count, width = len(fields["components"]), len(fields["features"])

    def numbers(name: str, *shape: int) -> Floats:
        return np.array(fields[name], dtype=float).reshape(shape)

    return Axes(
        mean=numbers("mean", width),
        scale=numbers("scale", width),
        components=numbers("components", count, width),
        explained_variance=numbers("explained_variance", count),
        explained_variance_ratio=numbers("explained_variance_ratio", count),
        error_bound=float(fields["error_bound"]),
        sketch_size=int(fields["sketch_size"]),
    )


def _floats(X: Any) -> Floats:
    rows = check_array(unmasked(X), accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    return np.asarray(dense(rows), np.float64)


def _is_one_row(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and all(value is None or isinstance(value, Real) for value in X)


def _plain(value: Any) -> Any:
    """As a JSON parser would have given it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)
