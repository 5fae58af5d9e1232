"""A file or standard input as a stream of bytes or text, unzipped."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TextIO

from eigenstream_service.errors import UserError
from eigenstream_service.settings.files import FileSettings

MAX_LINE = 16 * 2**20


@dataclass(frozen=True)
class Source:
    settings: FileSettings
    stream: io.BufferedReader | gzip.GzipFile
    stored: io.BufferedReader
    cleanup: ExitStack

    @property
    def size(self) -> int | None:
        """Bytes as stored; None for a pipe."""
        return os.fstat(self.stored.fileno()).st_size if self.stored.seekable() else None

    def share_read(self) -> float | None:
        size = self.size
        return self.stored.tell() / size if size else None

    def text(self) -> TextIO:
        """The text after --skip, with no byte-order mark and every kind of line end as a line feed."""
        encoding = "utf-8-sig" if self.settings.encoding == "utf-8" else self.settings.encoding
        text = self.cleanup.enter_context(io.TextIOWrapper(self.stream, encoding))
        for _ in range(self.settings.skip):
            if not finish_line(text):
                break
        return text

    def path(self) -> str:
        """A regular file with these bytes, for the formats that need to seek."""
        if self.settings.file != "-" and self.stream is self.stored and self.stored.seekable():
            return self.settings.file
        copy = os.path.join(self.cleanup.enter_context(tempfile.TemporaryDirectory()), "input")
        with open(copy, "wb") as target:
            shutil.copyfileobj(self.stream, target)
        return copy


def finish_line(text: TextIO) -> str:
    line = text.readline(MAX_LINE + 1)
    if len(line) > MAX_LINE:
        raise UserError(f"a line is longer than the limit of {MAX_LINE:,} characters")
    return line


@contextmanager
def open_source(settings: FileSettings) -> Iterator[Source]:
    with ExitStack() as cleanup:
        if settings.file == "-":
            stored = cleanup.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
        else:
            stored = cleanup.enter_context(open(settings.file, "rb"))
        zipped = stored.peek(2).startswith(b"\x1f\x8b")
        yield Source(settings, gzip.GzipFile(fileobj=stored) if zipped else stored, stored, cleanup)


@contextmanager
def naming_failures(settings: FileSettings) -> Iterator[None]:
    """Turn whatever stops a file from being read into one line that starts with the file's name."""
    name = settings.file_name
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    except UnicodeError:
        raise UserError(
            f"{name} is not {settings.encoding} text: give its --encoding, such as cp1252 or utf-16. "
            "Save a workbook as CSV, and unpack any archive but gzip"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{name} is cut short or damaged: {error}") from None
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror or error}") from None
    except ModuleNotFoundError as error:
        if error.name != "pyarrow":
            raise
        raise UserError(f"reading {name} needs pyarrow: add it, as with `pip install pyarrow`") from None
