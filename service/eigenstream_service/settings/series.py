"""How records are told apart into series, and metrics joined into rows."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from eigenstream_service.settings.base import Count, Duration, Flag, Names, Settings, Shaping


class SeriesSettings(Settings):
    """Series and metrics"""

    by: Annotated[Names, Flag("FIELD", repeated=True), Shaping] = ()
    """Each value of this field is a series of its own, such as a device. @key is the Kafka key."""
    max_series: Annotated[Count, Field(le=1_000_000)] = 20_000
    """The most series that a partition keeps apart; fewer if they are wide. Further keys are pooled."""
    series_expiry: Annotated[Duration, Field(default="7d")]
    """A series is forgotten when it has been idle this long, by the records' own time."""
    metric_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that names the metric, where each message holds one."""
    value_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that holds the metric's value. By default it is `value`."""
    step: Annotated[Duration | None, Shaping] = None
    """The time that one joined row covers. By default it is the stream's own interval."""

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if self.value_field and not self.metric_field:
            raise ValueError("--value-field needs --metric-field, the field that says which metric the value is of")
        if self.metric_field in (*self.by, self.value_field or "value"):
            raise ValueError(f"--metric-field {self.metric_field} cannot also be --by or --value-field")
        return self
