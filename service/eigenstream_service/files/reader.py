"""Any supported file as a stream of pieces. Its first bytes say which reader it needs."""

from collections.abc import Generator, Iterator
from pathlib import PurePath

from eigenstream_service.errors import UserError
from eigenstream_service.files.arrays import read_npy
from eigenstream_service.files.documents import read_json
from eigenstream_service.files.pieces import Piece, Reading, TablePiece, shown
from eigenstream_service.files.source import Source, finish_line, naming_failures, open_source
from eigenstream_service.files.totals import without_totals

_HEAD_CHARACTERS = 2**21
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_TABLE_SUFFIXES = {".csv", ".tsv"}


def read_file(reading: Reading) -> Generator[Piece, None, None]:
    """At least one piece, none of them empty. Whatever goes wrong with the file is a UserError."""
    settings, found = reading.settings, False
    with naming_failures(settings), open_source(settings) as source:
        for piece in filter(len, _pieces(source, reading)):
            if settings.time_field and isinstance(piece, TablePiece) and piece.times is None:
                raise UserError(f"it has no column {shown(settings.time_field)} for --time-field")
            if reading.place == "line":
                reading.share_read = source.share_read()
            found = True
            yield piece
        if not found:
            raise UserError("it holds no records")


def _pieces(source: Source, reading: Reading) -> Iterator[Piece]:
    magic = source.stream.peek(6)
    if magic.startswith(b"\x93NUMPY"):
        return read_npy(source.path(), reading)
    if magic.startswith(b"PAR1") and not magic[4:5].decode("latin-1").isprintable():
        from eigenstream_service.files.parquet import read_parquet

        return read_parquet(source.path(), reading)

    text = source.text()
    head = text.read(_HEAD_CHARACTERS)
    if not head.strip():
        return iter(())
    suffixes = {suffix.lower() for suffix in PurePath(reading.settings.file).suffixes[-2:]}
    opens_as_json = head.lstrip()[0] in "[{" and not (suffixes & _TABLE_SUFFIXES or reading.settings.delimiter)
    if opens_as_json or (suffixes & _JSON_SUFFIXES and not suffixes & _TABLE_SUFFIXES):
        return read_json(head, text, reading)

    from eigenstream_service.files.delimited import read_delimited

    return without_totals(read_delimited(head + finish_line(text), text, reading), reading)
