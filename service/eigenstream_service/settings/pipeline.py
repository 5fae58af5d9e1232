"""The settings that a topic and a file share, gathered from the modules of each concern."""

from typing import Self

from pydantic import model_validator

from eigenstream_service.settings.answers import AnswerSettings
from eigenstream_service.settings.drift import DriftSettings
from eigenstream_service.settings.fields import FieldSettings
from eigenstream_service.settings.formats import FormatSettings
from eigenstream_service.settings.series import SeriesSettings
from eigenstream_service.settings.summary import SummarySettings


class InputSettings(AnswerSettings, SeriesSettings, FieldSettings, FormatSettings):
    """All that decides how a message becomes rows."""

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.format in ("f32", "f64") and not (self.features or self.n_features):
            raise ValueError(f"--format {self.format} needs the row width: give --features or --n-features")
        return self


class PipelineSettings(DriftSettings, SummarySettings, InputSettings):
    """All that decides the results."""
