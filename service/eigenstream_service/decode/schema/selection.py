"""The settings, as the flags by which the core selects fields."""

from eigenstream.fields import selection
from eigenstream.fields.reasons import EXCLUDED
from eigenstream_service.settings.pipeline import InputSettings

__all__ = ["EXCLUDED", "Selection"]


class Selection(selection.Selection):
    """Under --metric-field the flags that list features select metrics instead, which is done when they are joined."""

    def __init__(self, settings: InputSettings) -> None:
        is_long = settings.metric_field is not None
        required = [settings.target, (settings.value_field or "value") if is_long else None]
        super().__init__(
            selection.FieldFlags(
                features=() if is_long else settings.features,
                n_features=None if is_long else settings.n_features,
                include=() if is_long else settings.include,
                exclude=() if is_long else settings.exclude,
                keep=settings.keep,
                required=[name for name in required if name],
                categorical=settings.categorical,
                by=settings.by,
                where=settings.where,
                metric_field=settings.metric_field,
                weight_field=settings.weight_field,
                time_field=settings.time_field,
                missing_value=settings.missing_value,
            )
        )
