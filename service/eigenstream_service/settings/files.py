"""Settings for the commands that read a file."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from eigenstream_service.settings.base import Duration, Flag, Names
from eigenstream_service.settings.connection import ConnectionSettings
from eigenstream_service.settings.fields import TimeSettings
from eigenstream_service.settings.pipeline import PipelineSettings


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("expected a text encoding, such as utf-8, cp1252 or utf-16") from None
    return codecs.lookup(name).name


def _delimiter(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError("expected one ASCII character, tab or space")
    return text


class FileSettings(TimeSettings):
    """Reading the file"""

    file: Annotated[str, Flag("FILE", positional=True)]
    """CSV, TSV, JSON Lines, a JSON array, Parquet or .npy, gzipped or not; - is standard input."""
    encoding: Annotated[str, AfterValidator(_encoding), Flag("NAME")] = "utf-8"
    """The encoding of a text file."""
    delimiter: Annotated[Annotated[str, AfterValidator(_delimiter)] | None, Flag("CHAR")] = None
    """What separates a table's fields: a character, tab or space. By default it comes from the file."""
    skip: Annotated[int, Field(ge=0), Flag("N")] = 0
    """Lines to pass over at the top of a text file."""
    header: Literal["yes", "no"] | None = None
    """Whether a table's first line names its columns. By default the file decides."""
    decimal: Literal["point", "comma"] | None = None
    """A table's decimal mark; the other one may group thousands. By default the numbers decide."""
    na: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda value: value.splitlines() if isinstance(value, str) else value),
        Flag("TEXT", repeated=True),
    ] = ()
    """One more cell that means missing, beside NA, ?, null, spreadsheet errors and the like."""

    @property
    def file_name(self) -> str:
        return "standard input" if self.file == "-" else self.file


class AnalyzeSettings(PipelineSettings, FileSettings):
    """The report"""

    series_expiry: Annotated[Duration, Field(default="10000w")]
    """A series is forgotten when it has been idle this long. By default a file keeps all of its series."""
    as_json: Annotated[bool, Flag(name="--json")] = False
    """Print the importance and PCA messages as one JSON object."""
    top: Annotated[int, Field(ge=1), Flag("N")] = 20
    """How many features the ranking shows."""
    html: Annotated[Path | None, Flag("FILE")] = None
    """Also write the dashboard's picture of the results, as one page that opens offline."""

    @model_validator(mode="after")
    def _check_file(self) -> Self:
        if self.format != "json":
            raise ValueError(f"--format {self.format} describes Kafka messages; a file shows its own format")
        if self.html and self.html.resolve() in {Path(each).resolve() for each in (self.file, self.reference) if each}:
            raise ValueError(f"--html {self.html} would overwrite a file that is to be read")
        if self.half_life and not self.time_field:
            raise ValueError("--half-life needs each record's age: name its column with --time-field")
        return self


class ProduceSettings(ConnectionSettings, FileSettings):
    """Sending"""

    rate: Annotated[float | None, Field(gt=0), Flag("N")] = None
    """Records a second. By default as many as the broker takes."""
    exclude: Annotated[Names, Flag("GLOB", repeated=True)] = ()
    """Columns of a table that are not sent."""
