"""How records are told apart into series, and metrics joined into rows."""

from typing import Annotated

from eigenstream_service.settings.base import Duration, Flag, Names, Settings, Shaping


class SeriesSettings(Settings):
    """Series and metrics"""

    by: Annotated[Names, Flag("FIELD", repeated=True), Shaping] = ()
    """Each value of this field is a series of its own, such as a device. @key is the Kafka key."""
    metric_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that names the metric, where each message holds one."""
    value_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that holds the metric's value."""
    step: Annotated[Duration | None, Shaping] = None
    """The time that one joined row covers. By default it is the stream's own interval."""
