"""Parquet, with nested columns spread out under the names that nested JSON gets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from eigenstream_service.errors import UserError
from eigenstream_service.files.columns import Columns
from eigenstream_service.files.pieces import Reading, TablePiece, shown
from eigenstream_service.settings.fields import MAX_FEATURES

_BATCH_VALUES = 2**20
_FIRST_ROWS = 64


def read_parquet(path: str, reading: Reading) -> Iterator[TablePiece]:
    reading.place = "row"
    try:
        with open(path, "rb") as stored:
            yield from _tables(parquet.ParquetFile(stored, buffer_size=2**16, pre_buffer=False), reading)
    except pa.ArrowException as error:
        raise UserError(f"not readable as Parquet: {' '.join(str(error).split())}") from None


def _tables(file: Any, reading: Reading) -> Iterator[TablePiece]:
    first = next(file.iter_batches(_FIRST_ROWS), None)
    if first is None:
        return
    lengths: dict[str, int] = {}
    names = [name for name, _ in _spread(first, lengths)]
    if len(set(names)) < len(names):
        raise UserError(f"two columns are named {shown(next(n for n in names if names.count(n) > 1))}")
    reading.ignored |= {name: "an unnamed index column" for name in names if name.startswith("__index_level_")}
    # Some writers leave the total in the footer at 0, but each row group has its own count.
    stored_rows = sum(file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
    columns, done = Columns(names, reading), 0
    for batch in file.iter_batches(max(_FIRST_ROWS, _BATCH_VALUES // max(1, len(names))), use_threads=False):
        flat = pa.record_batch([array for _, array in _spread(batch, lengths)], names=names)
        rows = np.arange(done, done + len(batch)) + 1
        done += len(batch)
        reading.share_read = done / max(done, stored_rows, 1)
        yield columns.read(flat, rows)


def _spread(batch: Any, lengths: dict[str, int]) -> Iterator[tuple[str, Any]]:
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        yield from _leaves(name, array, lengths)


def _leaves(name: str, array: Any, lengths: dict[str, int]) -> Iterator[tuple[str, Any]]:
    """`lengths` remembers how long each column's lists were at first, or 0 if they are no vectors."""
    kind = array.type
    if pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child, lengths)
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        found = set(pc.list_value_length(array).drop_null().unique().to_pylist())
        is_vector = len(found) == 1 and kind.value_type not in (pa.string(), pa.large_string())
        length = lengths.setdefault(name, max(found) if is_vector else 0)
        if length > MAX_FEATURES or (length and found - {length}):
            raise UserError(
                f"column {shown(name)} has lists of {', '.join(map(str, sorted(found | {length})[:3]))} "
                f"values: they must be of one length, at most {MAX_FEATURES:,}"
            )
        if not length:
            yield name, array
        for index in range(length):
            yield from _leaves(f"{name}.{index}", pc.list_element(array, index), lengths)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(name, array.dictionary_decode(), lengths)
    elif kind in (pa.large_string(), pa.string_view()):
        yield name, array.cast(pa.string())
    elif pa.types.is_timestamp(kind):
        yield name, array.cast(pa.timestamp("ms"), safe=False)
    else:
        yield name, array
