"""Settings for the commands that read a file."""

from typing import Annotated

from eigenstream_service.settings.analysis import InputSettings, ModelSettings
from eigenstream_service.settings.base import Flag, Settings
from eigenstream_service.settings.connection import ConnectionSettings


class FileSettings(Settings):
    """Reading the file"""

    file: Annotated[str, Flag("FILE", positional=True)]
    """The file to read, or - for standard input."""


class AnalyzeSettings(ModelSettings, InputSettings, FileSettings):
    """The report"""

    as_json: Annotated[bool, Flag(name="--json")] = False
    """Print the importance and PCA messages as one JSON object."""


class ProduceSettings(ConnectionSettings, FileSettings):
    """Sending"""
